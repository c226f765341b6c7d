"""Whole episodes, pieced together from rollouts."""

from collections import deque
from typing import NamedTuple

import numpy as np

MAX_BYTES = 1 << 27  # an episode that outgrows this loses its beginning


class Episode(NamedTuple):
    rows: np.ndarray
    """(steps, size): each step's own observation, without earlier frames or recall."""
    actions: np.ndarray
    rewards: np.ndarray


class Episodes:
    def __init__(self, envs: int, size: int) -> None:
        self._size = size
        self._rollouts: deque[Episode] = deque()
        self._starts = np.zeros(envs, int)  # where each env's episode began, counted from the oldest rollout

    def finished(
        self, rows: np.ndarray, actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray, wanted: np.ndarray
    ) -> list[Episode]:
        """Take in a rollout of (steps, envs, ...) arrays. Returns the episodes whose last step is `wanted`."""
        steps, newest, found = len(rows), rows[:, :, -self._size :].copy(), []
        offset = steps * len(self._rollouts)
        self._rollouts.append(Episode(newest, actions.copy(), rewards.copy()))
        for step, env in np.argwhere(dones).tolist():
            start, end = max(self._starts[env], 0), offset + step + 1
            self._starts[env] = end
            if wanted[step, env]:
                parts = zip(*list(self._rollouts)[start // steps :], strict=True)
                span = slice(start % steps, end - start + start % steps)
                found.append(Episode(*(np.concatenate([array[:, env] for array in part])[span] for part in parts)))
        while self._rollouts and (self._starts.min() >= steps or len(self._rollouts) * newest.nbytes > MAX_BYTES):
            self._rollouts.popleft()
            self._starts -= steps
        return found
