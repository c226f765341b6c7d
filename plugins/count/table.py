"""A growing hash table of visit counts, at 12 bytes a cell."""

import numpy as np
from numba import njit

from dne_toolkit.backend import Arrays

_MAX_LOAD = 0.7
_MAX_COUNT = np.iinfo(np.uint32).max


@njit(cache=True, inline="always")
def _cell(cells: np.ndarray, key: np.uint64) -> int:
    """Where `key` is, or the free cell (0) where it belongs."""
    last = len(cells) - 1
    cell = np.int64(key >> np.uint64(1)) & last
    while cells[cell] != key and cells[cell] != 0:
        cell = (cell + 1) & last
    return int(cell)


@njit(cache=True)
def _rarity(cells: np.ndarray, counts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    scores = np.empty(len(keys))
    for i in range(len(keys)):
        scores[i] = 1 / np.sqrt(counts[_cell(cells, keys[i])] + 1.0)
    return scores


@njit(cache=True)
def _store(cells: np.ndarray, counts: np.ndarray, keys: np.ndarray, values: np.ndarray, add: bool) -> int:
    """Add or assign `values`, which then holds the new counts. Returns the number of new keys."""
    new = 0
    for i in range(len(keys)):
        if keys[i] != 0:
            cell = _cell(cells, keys[i])
            new += cells[cell] == 0
            cells[cell] = keys[i]
            if add:
                values[i] = min(np.int64(counts[cell]) + values[i], _MAX_COUNT)
            counts[cell] = values[i]
    return new


class CountTable:
    """Keys are well-mixed, non-zero uint64, as `Hasher` gives them."""

    def __init__(self) -> None:
        self._cells, self._counts = np.zeros(1024, np.uint64), np.zeros(1024, np.uint32)
        self._size = 0
        self._journal: list[tuple[np.ndarray, np.ndarray]] | None = None  # kept once changes are asked for

    def __len__(self) -> int:
        return self._size

    def rarity(self, keys: np.ndarray) -> np.ndarray:
        """1 / sqrt(N + 1)"""
        return _rarity(self._cells, self._counts, keys)

    def visit(self, keys: np.ndarray) -> None:
        keys, visits = np.unique(keys, return_counts=True)
        counts = visits.astype(np.uint32)
        self._put(keys, counts, add=True)
        if self._journal is not None:
            self._journal.append((keys, counts))

    def assign(self, keys: np.ndarray, counts: np.ndarray) -> None:
        self._put(keys, counts, add=False)

    def state(self) -> Arrays:
        used = self._cells != 0
        return {"keys": self._cells[used], "counts": self._counts[used]}

    def changes(self) -> Arrays | None:
        """The counts that changed since the last call, oldest first. None on the first call."""
        journal, self._journal = self._journal, []
        if journal is None:
            return None
        keys, counts = zip((self._cells[:0], self._counts[:0]), *journal, strict=True)
        return {"keys": np.concatenate(keys), "counts": np.concatenate(counts)}

    def _put(self, keys: np.ndarray, counts: np.ndarray, add: bool) -> None:
        capacity = len(self._cells)
        while self._size + len(keys) > _MAX_LOAD * capacity:
            capacity *= 2
        if capacity > len(self._cells):
            old = self._cells, self._counts
            self._cells, self._counts = np.zeros(capacity, np.uint64), np.zeros(capacity, np.uint32)
            _store(self._cells, self._counts, *old, False)
        self._size += _store(self._cells, self._counts, keys, counts, add)
