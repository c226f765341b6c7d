"""What a policy is shown at each step: the latest observations, each with what the episode recalls of it."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numba import njit

from .actions import Actions
from .hashing import Hasher
from .layout import Layout, Leaf

_SLOTS = 2048  # observations remembered for each env; a newer one takes the place of one that collides
_MAX_VISITS = 3
_MAX_ACTIONS = 255
RECALLED = 3


class Memory(NamedTuple):
    """One row for each env."""

    seen: np.ndarray
    """(envs, frames * layout.size): what the policy sees now, oldest frame first."""
    table: np.ndarray
    """(envs, slots + 1, 3): a key, its visits and the action last taken there; the last row holds the current slot."""


@njit(cache=True)
def _recall(table: np.ndarray, env: np.ndarray, keys: np.ndarray, actions: np.ndarray, first: np.ndarray) -> np.ndarray:
    """(batch, RECALLED) codes: the previous action, the visits so far, and the action taken on the last visit."""
    codes = np.zeros((len(keys), RECALLED), np.uint8)
    for i in range(len(keys)):
        slots = table[env[i]]
        if first[i]:
            slots[:] = 0
        else:
            slots[slots[-1, 0], 2] = codes[i, 0] = actions[i] + 1
        slot = slots[-1, 0] = (keys[i] >> np.uint64(1)) % np.uint64(_SLOTS)
        key = np.int32(keys[i] >> np.uint64(33))
        if slots[slot, 0] != key:
            slots[slot, 0], slots[slot, 1], slots[slot, 2] = key, 0, 0
        codes[i, 1], codes[i, 2] = slots[slot, 1], slots[slot, 2]
        slots[slot, 1] = min(slots[slot, 1] + 1, _MAX_VISITS)
    return codes


def can_recall(observed: Layout, actions: Actions) -> bool:
    """Recall needs observations that come back exactly, and actions few enough to name."""
    return observed.exact == observed.size and actions.kind == "discrete" and actions.classes[0] <= _MAX_ACTIONS


class Senses:
    """With `recall`, a policy with no recurrence can tell that it is going in circles, and try something else.

    `layout` is that of one frame: the recalled codes, if any, and then the row of `observed`.
    """

    def __init__(self, observed: Layout, actions: Actions, frames: int, recall: bool) -> None:
        self.observed, self.actions, self.frames = observed, actions, frames
        self.layout, self._hasher = observed, None
        if recall and can_recall(observed, actions):
            choices = actions.classes[0] + 1
            recalled = Leaf(("recall",), "codes", (RECALLED,), "uint8", (), (choices, _MAX_VISITS + 1, choices))
            self.layout, self._hasher = Layout([recalled, *observed.leaves]), Hasher(observed)

    @property
    def space(self) -> gym.spaces.Box:
        low, high = (0, 255) if self.layout.dtype == np.uint8 else (-np.inf, np.inf)
        return gym.spaces.Box(low, high, (self.frames * self.layout.size,), self.layout.dtype.type)

    def blank(self, envs: int) -> Memory:
        table = np.zeros((envs, _SLOTS + 1 if self._hasher else 0, 3), np.int32)
        return Memory(np.zeros((envs, self.frames * self.layout.size), self.layout.dtype), table)

    def perceive(self, memory: Memory, rows: np.ndarray, actions: np.ndarray, first: np.ndarray) -> Memory:
        """The memory once flat `actions` have led to `rows`, or an episode has begun there. Reuses `memory.table`."""
        seen = self._frame(memory.table, np.arange(len(rows)), rows, actions, first)
        if self.frames > 1:
            size = self.layout.size
            seen = np.concatenate([memory.seen[:, size:], seen], axis=1)
            seen[first, :-size] = 0
        return Memory(seen, memory.table)

    def replay(self, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """What the policy would see at each step of an episode that takes `actions` at `rows`."""
        steps = np.arange(len(rows))
        frames = self._frame(self.blank(1).table, np.zeros_like(steps), rows, np.roll(actions, 1, axis=0), steps == 0)
        padded = np.concatenate([np.zeros((self.frames - 1, frames.shape[1]), frames.dtype), frames])
        return np.concatenate([padded[i : i + len(rows)] for i in range(self.frames)], axis=1)

    def _frame(
        self, table: np.ndarray, env: np.ndarray, rows: np.ndarray, actions: np.ndarray, first: np.ndarray
    ) -> np.ndarray:
        if self._hasher is None:
            return rows
        codes = _recall(table, env, self._hasher(rows), actions.astype(np.int64).ravel(), first)
        return np.concatenate([codes, rows], axis=1)
