"""Self-imitation: the policy rehearses its won episodes, with their loops erased."""

from collections import deque
from typing import NamedTuple

import numpy as np

from ..encoding.hashing import Hasher
from ..encoding.senses import Senses
from .returns import running_returns

_MAX_BYTES = 1 << 27  # for the unfinished episodes, and again for the won ones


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
        self._rollouts: deque[tuple[np.ndarray, np.ndarray, np.ndarray]] = deque()
        self._starts = np.zeros(envs, int)  # where each env's episode began, counted from the oldest rollout
        self._capacity = min(capacity, _MAX_BYTES // senses.blank(1).seen.nbytes)
        self._kept: Demonstration | None = None
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def watch(self, rows: np.ndarray, actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray) -> None:
        """Take in a rollout of (steps, envs, ...) arrays. `rewards` are the env's own."""
        steps, newest = len(rows), rows[:, :, -self._senses.observed.size :].copy()
        offset = steps * len(self._rollouts)
        self._rollouts.append((newest, actions.copy(), rewards.copy()))
        self.found = []
        for step, env in np.argwhere(dones).tolist():
            start, end = max(self._starts[env], 0), offset + step + 1
            self._starts[env] = end
            if rewards[step, env] > 0:
                parts = zip(*list(self._rollouts)[start // steps :], strict=True)
                span = slice(start % steps, end - start + start % steps)
                self._consider(*(np.concatenate([array[:, env] for array in part])[span] for part in parts))
        while self._rollouts and (self._starts.min() >= steps or len(self._rollouts) * newest.nbytes > _MAX_BYTES):
            self._rollouts.popleft()
            self._starts -= steps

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

    def _consider(self, rows: np.ndarray, actions: np.ndarray, rewards: np.ndarray) -> None:
        if not is_win(rewards):
            return
        if self._hasher:
            kept = erase_loops(self._hasher(rows))
            rows, actions, rewards = rows[kept], actions[kept], rewards[kept]
        returns = running_returns(rewards[::-1, None].copy(), np.zeros((len(rows), 1), bool), np.zeros(1), self._gamma)
        self.found.append(Demonstration(self._senses.replay(rows, actions), actions, returns[::-1, 0]))
        self.add(self.found[-1])
