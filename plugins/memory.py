"""The vectors of each env's current episode, for backends that look for the nearest earlier state."""

import numpy as np
from numba import njit

from dne_toolkit import Transitions

QUASIMETRIC, RATIO = 0, 1


@njit(cache=True, fastmath=True, inline="always")
def _distance(kind: int, earlier: np.ndarray, now: np.ndarray) -> float:
    """Both kinds treat the two halves of a vector differently."""
    half = len(now) // 2
    head, tail = np.float32(0), np.float32(0)
    for j in range(half):
        head += (earlier[j] - now[j]) ** 2
    a, b = earlier[half:], now[half:]
    if kind == RATIO:
        for j in range(half):
            tail += (a[j] - b[j]) ** 2
        return head / (np.sqrt(tail) + np.float32(1e-6))
    for j in range(half):
        tail = max(tail, a[j] - b[j])
    return np.sqrt(head) + tail


@njit(cache=True, fastmath=True)
def _nearest(
    kind: int,
    kept: np.ndarray,
    counts: np.ndarray,
    starts: np.ndarray,
    steps: np.ndarray,
    env: np.ndarray,
    first: np.ndarray,
) -> np.ndarray:
    least, capacity = np.zeros(len(steps)), kept.shape[1]
    start_of = np.cumsum(first) - 1
    for i in np.argsort(env, kind="mergesort"):  # env by env, so that its episode stays in the cache
        episode, now = kept[env[i]], steps[i]
        if first[i]:
            episode[0], counts[env[i]] = starts[start_of[i]], 1
        for k in range(min(counts[env[i]], capacity)):
            apart = _distance(kind, episode[k], now)
            least[i] = apart if k == 0 else min(least[i], apart)
        if least[i] > 0 or counts[env[i]] == 0:  # a repeat would only lengthen the search
            episode[counts[env[i]] % capacity] = now
            counts[env[i]] += 1
    return least


class EpisodeMemory:
    """QUASIMETRIC: L2 on the first half, plus the largest fall in the second.

    RATIO: squared L2 on the first half, over L2 on the second.
    """

    def __init__(self, kind: int, envs: int, capacity: int, size: int) -> None:
        self._kind, self._kept, self._counts = (kind, np.zeros((envs, capacity, size), np.float32), np.zeros(envs, int))

    def nearest(self, batch: Transitions, starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """(batch,) The least distance to each of `steps` from its episode so far, which it then joins."""
        return _nearest(self._kind, self._kept, self._counts, starts, steps, batch.env, batch.first)
