"""Self-imitation: the policy rehearses its won episodes, with their loops erased."""

from typing import NamedTuple

import numpy as np

from ..backend import Arrays
from ..encoding.hashing import Hasher
from ..encoding.senses import Senses
from .episodes import MAX_BYTES, Episodes
from .returns import running_returns


class Demonstration(NamedTuple):
    rows: np.ndarray
    """(steps, frames * size)"""
    actions: np.ndarray
    """(steps, elements)"""
    returns: np.ndarray
    """(steps,) The discounted return from each step on, in the env's units."""


def is_win(rewards: np.ndarray) -> bool:
    """Whether the last step paid more than all earlier gains together: the mark of a goal."""
    return bool(rewards[-1] > rewards[:-1].clip(min=0).sum())


def erase_loops(keys: np.ndarray) -> list[int]:
    """The steps that remain when the path jumps from each state to its last visit."""
    states = keys.tolist()
    last_visit = {key: step for step, key in enumerate(states)}
    kept, step = [], 0
    while step < len(states):
        kept.append(last_visit[states[step]])
        step = kept[-1] + 1
    return kept


class Imitation:
    """Finds wins in rollouts, and keeps the latest `capacity` steps of them."""

    def __init__(self, senses: Senses, envs: int, gamma: float, capacity: int) -> None:
        self.found: list[Demonstration] = []
        """The wins of the latest rollout."""
        self._senses, self._gamma, layout = senses, gamma, senses.observed
        # Only equal observations close a loop; nearly equal ones may be a step of progress.
        self._hasher = Hasher(layout) if layout.exact == layout.size else None
        self._episodes = Episodes(envs, layout.size)
        self._capacity = min(capacity, MAX_BYTES // senses.blank(1).seen.nbytes)
        self._kept: Demonstration | None = None
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def watch(self, rows: np.ndarray, actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        """Take in a rollout of (steps, envs, ...) arrays. `rewards` are the env's own."""
        self.found = []
        for episode in self._episodes.finished(rows, actions, rewards, dones, rewards > 0):
            self._consider(*episode)

    def take_found(self) -> Demonstration | None:
        """The wins of the latest rollout, once."""
        found, self.found = self.found, []
        return Demonstration(*map(np.concatenate, zip(*found, strict=True))) if found else None

    def add(self, demonstration: Demonstration) -> None:
        if self._kept is None:
            empty = (np.empty((self._capacity, *array.shape[1:]), array.dtype) for array in demonstration)
            self._kept = Demonstration(*empty)
        places = (self._added + np.arange(len(demonstration.rows))) % self._capacity
        for kept, array in zip(self._kept, demonstration, strict=True):
            kept[places] = array
        self._added += len(places)

    def sample(self, count: int) -> Demonstration:
        assert self._kept
        chosen = np.random.randint(len(self), size=count)
        return Demonstration(*(array[chosen] for array in self._kept))

    def state(self) -> Arrays:
        oldest_first = (self._added + np.arange(len(self))) % max(len(self), 1)
        return {name: array[oldest_first] for name, array in self._kept._asdict().items()} if self._kept else {}

    def load_state(self, state: Arrays) -> None:
        if state:
            self.add(Demonstration(**state))

    def _consider(self, rows: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        if not is_win(rewards):
            return
        if self._hasher:
            kept = erase_loops(self._hasher(rows))
            rows, actions, rewards = rows[kept], actions[kept], rewards[kept]
        returns = running_returns(rewards[::-1, None].copy(), np.zeros((len(rows), 1), bool), np.zeros(1), self._gamma)
        self.found.append(Demonstration(self._senses.replay(rows, actions), actions, returns[::-1, 0]))
        self.add(self.found[-1])
