"""Novelty of an observation's parts, after width-1 novelty search (Lipovetzky and Geffner, 2012).

Shuffling objects makes endless new observations but no new parts, so this bonus cannot be farmed that way.
"""

import math

import numpy as np
from numba import njit
from pydantic import Field

from dne_toolkit import Backend, Transitions, hookimpl
from dne_toolkit.backend import Arrays
from dne_toolkit.encoding.hashing import Hasher, random_keys
from dne_toolkit.encoding.layout import Layout

_BITS = 14
_SLOTS = 1 << _BITS


def describe_parts(layout: Layout, binned: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Columns, a salt for each, and where each part's columns end.

    A cell of a grid is a part that is the same wherever it lies. Any other number is a part of its own.
    """
    columns, kinds, sizes, start = [], [], [], 0
    shapes = [
        # A grid of single bits has two kinds of cell, so there the place is what counts.
        (leaf.size,) if len(leaf.shape) == 2 and max(leaf.classes, default=3) <= 2 else leaf.shape
        for leaf in layout.leaves
        if leaf.kind in ("codes", "integers")
    ]
    for shape in [*shapes, (binned,)]:
        index = start + np.arange(math.prod(shape)).reshape(shape)
        if len(shape) >= 3 and shape[0] < shape[-1]:
            index = np.moveaxis(index, 0, -1)
        cells = index.reshape(-1, index.shape[-1] if len(shape) >= 3 else 1)
        columns.append(cells.ravel())
        kinds.append(np.tile(cells[0], len(cells)) if len(shape) >= 2 else cells.ravel())
        sizes += [cells.shape[1]] * len(cells)
        start += index.size
    return np.concatenate(columns), random_keys(start)[np.concatenate(kinds)], np.cumsum(sizes)


@njit(cache=True)
def _slots(rows: np.ndarray, columns: np.ndarray, salts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(batch, parts) table slots."""
    slots = np.empty((len(rows), len(ends)), np.uint16)
    for i in range(len(rows)):
        j = 0
        for part in range(len(ends)):
            key = np.uint64(0)
            while j < ends[part]:
                key += np.uint64(np.int64(rows[i, columns[j]]) + 2**32) * salts[j]
                j += 1
            slots[i, part] = key >> np.uint64(64 - _BITS)
    return slots


@njit(cache=True)
def _first_sights(
    seen: np.ndarray, worth: np.ndarray, sightings: np.ndarray, before: np.ndarray, after: np.ndarray,
    actions: np.ndarray, env: np.ndarray, first: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """A part's slot XOR its step's entry in `actions` is the slot of the pair. 0 there means no pairs."""
    scores = np.zeros(len(after))
    for i in range(len(after)):
        e = env[i]
        if first[i]:
            seen[e] = False
            for slot in before[i]:
                sightings[slot] += not seen[e, slot]
                seen[e, slot] = True
        for part in range(after.shape[1]):
            if after[i, part] != before[i, part]:
                for slot in (np.int64(after[i, part]), np.int64(after[i, part] ^ actions[i])):
                    if not seen[e, slot]:
                        seen[e, slot] = True
                        sightings[slot] += 1
                        scores[i] += worth[slot]
    return scores


class Parts(Backend):
    """Pays for each part of the observation, such as a kind of grid cell, once an episode; more for rare ones."""

    name = "parts"
    episodic = True

    class Settings(Backend.Settings):
        power: float = Field(0.5, ge=0, le=4)
        """A part is worth (episodes / episodes that saw it) to this power."""
        effects: bool = True
        """Also pay for each pair of a discrete action and a part that it brought about."""

    def setup(self) -> None:
        self._hasher = Hasher(self.layout)
        self._parts = describe_parts(self.layout, self._hasher.binned)
        size = len(self.actions.low)
        self._action_part = np.arange(size), random_keys(size)[::-1] * np.uint64(3), np.array([size])
        self._seen = np.zeros((self.envs, _SLOTS), bool)
        self._new_sightings = np.zeros(_SLOTS)
        self.load_state(self._hasher.state() | {"sightings": np.zeros(_SLOTS), "episodes": np.zeros(())})

    def score(self, batch: Transitions) -> np.ndarray:
        before, after = (_slots(self._hasher.cells(rows), *self._parts) for rows in (batch.obs, batch.next_obs))
        actions = np.zeros(len(after), np.uint16)
        if self.settings.effects and self.actions.classes:
            actions = _slots(batch.actions, *self._action_part)[:, 0]
        tables = self._seen, self._worth, self._new_sightings
        return _first_sights(*tables, before, after, actions, batch.env, batch.first)

    def update(self, batch: Transitions) -> dict[str, float]:
        self._hasher.calibrate(batch.next_obs)
        self._remember(self._sightings + self._new_sightings, self._episodes + int(batch.first.sum()))
        self._new_sightings[:] = 0
        return {"parts": int(np.count_nonzero(self._sightings))}

    def state(self) -> Arrays:
        return self._hasher.state() | {"sightings": self._sightings, "episodes": np.array(self._episodes)}

    def load_state(self, state: Arrays) -> None:
        self._hasher.load_state(state)
        self._remember(state["sightings"], float(state["episodes"]))

    def _remember(self, sightings: np.ndarray, episodes: float) -> None:
        self._sightings, self._episodes = sightings, episodes
        self._worth = ((episodes + 1) / (sightings + 1)) ** self.settings.power


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [Parts]
