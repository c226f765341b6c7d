"""Rows as 64-bit keys that are the same in every process."""

import numpy as np
from numba import njit

from .layout import Layout

_MAX_BINNED = 6  # with more binned dimensions every visit would be a first one
_POOLED_SIDE = 8


def random_keys(count: int) -> np.ndarray:
    """Fixed odd multipliers. Stored keys depend on them, and PCG64's raw stream never changes."""
    return np.random.PCG64(0).random_raw(count) | np.uint64(1)


@njit(cache=True, inline="always")
def scramble(key: np.uint64) -> np.uint64:
    """Spread a key over all 64 bits (SplitMix64's finaliser). Never 0, which marks a free table cell."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (key ^ (key >> np.uint64(31))) | np.uint64(1)


@njit(cache=True)
def _hash(rows: np.ndarray, exact: int, reals: np.ndarray, bins: np.ndarray, salt: np.ndarray) -> np.ndarray:
    keys = np.empty(len(rows), np.uint64)
    first = reals.shape[1] - (bins.shape[1] - 1)  # `reals` may be the whole row
    for i in range(len(rows)):
        key = np.uint64(0)
        for j in range(exact):
            key += np.uint64(np.int64(rows[i, j])) * salt[j]
        for d in range(len(bins)):
            position = bins[d, -1]
            for j in range(bins.shape[1] - 1):
                position += bins[d, j] * reals[i, first + j]
            key += np.uint64(np.int64(np.floor(position))) * salt[exact + d]
        keys[i] = scramble(key)
    return keys


class Hasher:
    """Whole numbers are hashed exactly. Reals and pooled pixels fall into bins first.

    Bins are measured in the spread of the rows given to `calibrate`, so an env's units do not matter.
    `resolution` multiplies the number of bins along each dimension.
    """

    def __init__(self, layout: Layout, resolution: float = 1.0) -> None:
        self._layout = layout
        self._resolution = resolution
        inputs = self._reals(np.zeros((1, layout.size), layout.dtype)).shape[1]
        if not layout.images:
            inputs -= layout.exact
        self._inputs = inputs
        self._salt = random_keys(layout.exact + _MAX_BINNED)
        self._bins = self._affine(np.zeros(inputs), np.full(inputs, 1e-6))  # until calibrated, whatever differs is new
        self._calibrated = inputs == 0

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return _hash(rows, self._layout.exact, self._reals(rows), self._bins, self._salt)

    @property
    def binned(self) -> int:
        """The number of binned dimensions."""
        return len(self._bins)

    def cells(self, rows: np.ndarray) -> np.ndarray:
        """(batch, layout.exact + binned): the whole numbers that a key stands for."""
        if not self.binned:
            return rows
        positions = self._reals(rows)[:, -self._inputs :] @ self._bins[:, :-1].T + self._bins[:, -1]
        return np.hstack([rows[:, : self._layout.exact], np.floor(positions)])

    def calibrate(self, rows: np.ndarray) -> None:
        """Fix the bins. Only the first call counts, as later ones would change the meaning of old keys."""
        if self._calibrated:
            return
        reals = self._reals(rows)[:, -self._inputs :].astype(np.float64)
        mean, spread = reals.mean(0), reals.std(0)
        moving = spread > 1e-6 * np.abs(mean)
        # What has not moved yet borrows the scale of what has.
        spread[~moving] = np.median(spread[moving]) if moving.any() else 0.1
        self._bins = self._affine(mean, spread)
        self._calibrated = True

    def state(self) -> dict[str, np.ndarray]:
        return {"bins": self._bins, "calibrated": np.array(self._calibrated)}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self._bins, self._calibrated = state["bins"].copy(), bool(state["calibrated"])

    def _affine(self, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """(dimensions, inputs + 1): weights, then an offset, that map reals to bin coordinates."""
        inputs = len(mean)
        if inputs <= _MAX_BINNED:
            directions = np.eye(inputs)
        else:
            directions = np.random.default_rng(0).normal(size=(_MAX_BINNED, inputs)) / np.sqrt(inputs)
        # Wider bins in more dimensions keep the number of cells in the thousands.
        width = max(len(directions), 2) / 4 / self._resolution
        weights = directions / spread / width
        return np.column_stack([weights, 0.5 - weights @ mean])

    def _reals(self, rows: np.ndarray) -> np.ndarray:
        """An array whose last columns are the ones to bin."""
        layout = self._layout
        if not layout.images:
            return rows
        parts = [rows[:, layout.exact : layout.values.stop].astype(np.float32)]
        parts += [_pool(rows, where.start, *shape) for where, shape in layout.images]
        return np.concatenate(parts, axis=1)


@njit(cache=True)
def _pool(rows: np.ndarray, start: int, channels: int, height: int, width: int) -> np.ndarray:
    """Sum each channel of an image over a coarse grid."""
    pooled = np.zeros((len(rows), channels * _POOLED_SIDE**2), np.float32)
    column = np.arange(width) * _POOLED_SIDE // width
    for i in range(len(rows)):
        for c in range(channels):
            for y in range(height):
                cell = (c * _POOLED_SIDE + y * _POOLED_SIDE // height) * _POOLED_SIDE
                line = start + (c * height + y) * width
                for x in range(width):
                    pooled[i, cell + column[x]] += rows[i, line + x]
    return pooled
