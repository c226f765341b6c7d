"""A sum tree: drawing an index in proportion to its priority takes logarithmic time."""

import numpy as np
from numba import njit


@njit(cache=True)
def _assign(tree: np.ndarray, indices: np.ndarray, priorities: np.ndarray) -> None:
    for i in range(len(indices)):
        node = len(tree) // 2 + indices[i]
        tree[node] = priorities[i]
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]  # summed anew, so that no rounding builds up


@njit(cache=True)
def _find(tree: np.ndarray, masses: np.ndarray) -> np.ndarray:
    found = np.empty(len(masses), np.int64)
    for i in range(len(masses)):
        node, mass = 1, masses[i]
        while node < len(tree) // 2:
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:
                node, mass = node + 1, mass - tree[node]
        found[i] = node - len(tree) // 2
    return found


class Priorities:
    def __init__(self, size: int) -> None:
        self._tree = np.zeros(2 << size.bit_length())

    @property
    def values(self) -> np.ndarray:
        return self._tree[len(self._tree) // 2 :]

    def assign(self, indices: np.ndarray, priorities: np.ndarray | float) -> None:
        _assign(self._tree, indices, np.full(len(indices), priorities, np.float64))

    def draw(self, count: int) -> np.ndarray:
        """One index from each of `count` equal shares of the total. An index of priority 0 is never drawn."""
        return _find(self._tree, (np.arange(count) + np.random.random(count)) * self._tree[1] / count)
