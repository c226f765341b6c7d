"""Prioritised n-step replay that stores each frame once."""

from typing import Any, NamedTuple

import numpy as np

from ..backend import Arrays
from ..errors import InputError
from .priorities import Priorities


class Draw(NamedTuple):
    slots: np.ndarray
    """(batch, n): each drawn step and those after it. Past the end of the episode, the last one repeats."""
    counted: np.ndarray
    """(batch, n): False for those repeats."""
    priorities: np.ndarray


class Replay:
    """Each env has a ring of slots. A slot holds one frame, and the step that led to it in `columns`.

    An observation is `frames` slots in a row. An episode's first one takes slots that are no steps: they
    have priority 0, as have the slots whose earlier frames were overwritten.
    """

    def __init__(self, capacity: int, envs: int, frames: int) -> None:
        self._envs, self._frames = envs, frames
        self._ring = max(capacity // envs, 4 * frames)
        self._written = np.zeros(envs, int)
        self._starting = np.ones(envs, bool)
        self._priorities, self._highest = Priorities(self._ring * envs), 1.0
        self.columns: Arrays = {}

    def restart(self) -> None:
        """The envs were reset, so the next steps do not follow the last ones."""
        self._starting[:] = True

    def add(self, rows: np.ndarray, next_rows: np.ndarray, dones: np.ndarray, step: Arrays, before: Arrays) -> None:
        """One step of every env. `before` has those columns of `step` that describe a state, for `rows`."""
        size = rows.shape[1] // self._frames
        if not np.array_equal(rows[:, size:], next_rows[:, :-size]):
            raise InputError(f"the observations are not stacks of {self._frames} frames; pass stacked_frames=1")
        if len(new := np.flatnonzero(self._starting)):
            for frame in np.split(rows[new], self._frames, axis=1):
                self._write(new, {name: array[new] for name, array in before.items()} | {"frame": frame}, 0.0)
        self._write(np.arange(self._envs), step | {"frame": next_rows[:, -size:]}, self._highest)
        self._starting = dones.copy()

    def draw(self, count: int, n_steps: int) -> Draw:
        first = self._priorities.draw(count)
        slots = self.moved(first[:, None], np.arange(n_steps))
        counted = np.logical_and.accumulate(self._priorities.values[slots] > 0, axis=1)
        slots = self.moved(first[:, None], counted.cumsum(1) - 1)
        return Draw(slots, counted, self._priorities.values[first])

    def moved(self, slots: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        return (slots + steps * self._envs) % (self._ring * self._envs)

    def rows(self, slots: np.ndarray) -> np.ndarray:
        """The observations to which the steps in `slots` led."""
        stacks = self.moved(slots[:, None], np.arange(1 - self._frames, 1))
        return self.columns["frame"][stacks].reshape(len(slots), -1)

    def prioritise(self, slots: np.ndarray, priorities: np.ndarray) -> None:
        self._priorities.assign(slots, priorities + 1e-6)
        self._highest = max(self._highest, float(priorities.max()))

    def state(self) -> Arrays:
        used = min(self._written.max(), self._ring) * self._envs
        filled = {name: array[:used] for name, array in self.columns.items()}
        return filled | {"priorities": self._priorities.values[:used], "written": self._written}

    def load_state(self, state: Arrays) -> None:
        columns = dict(state)
        self._written, priorities = columns.pop("written").copy(), columns.pop("priorities")
        self._put(np.arange(len(priorities)), columns)
        self._priorities.assign(np.arange(len(priorities)), priorities)
        self._highest = float(priorities.max(initial=1.0))
        self.restart()

    def __reduce__(self) -> tuple[Any, ...]:
        return Replay, (self._ring * self._envs, self._envs, self._frames), self.state()  # without the empty slots

    __setstate__ = load_state

    def _write(self, envs: np.ndarray, values: Arrays, priority: float) -> None:
        slots = self.moved(envs, self._written[envs])
        self._written[envs] += 1
        self._put(slots, values)
        self._priorities.assign(slots, priority)
        self._priorities.assign(self.moved(slots, self._frames), 0.0)

    def _put(self, slots: np.ndarray, values: Arrays) -> None:
        for name, array in values.items():
            if name not in self.columns:  # zeros take no memory until they are written
                self.columns[name] = np.zeros((self._ring * self._envs, *array.shape[1:]), array.dtype)
            self.columns[name][slots] = array
