"""Actions of any space in the flat form that networks use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from ..errors import InputError

_UNBOUNDED = 1e6  # SB3 refuses infinite action bounds


@dataclass(frozen=True)
class Actions:
    """Converts between the env's actions and flat ones: choices from 0, or reals within [-1, 1].

    An env action is `offset + scale * flat`. Made of plain values, so that a run can store it as JSON.
    """

    kind: Literal["discrete", "multi-discrete", "binary", "box"]
    shape: list[int]
    dtype: str
    offset: list[float]
    scale: list[float]
    low: list[float]  # the bounds of the flat form
    high: list[float]

    @classmethod
    def of(cls, space: spaces.Space) -> "Actions":
        kind: Any
        parts: tuple[Any, Any, Any, Any]
        if isinstance(space, spaces.Discrete):
            kind, parts = "discrete", (space.start, 1, 0, space.n - 1)
        elif isinstance(space, spaces.MultiDiscrete):
            kind, parts = "multi-discrete", (space.start, 1, 0, space.nvec - 1)
        elif isinstance(space, spaces.MultiBinary):
            kind, parts = "binary", (0, 1, 0, 1)
        elif isinstance(space, spaces.Box):
            low, high = (np.clip(b.astype(float), -_UNBOUNDED, _UNBOUNDED) for b in (space.low, space.high))
            scaled = (high > low) & (low > -_UNBOUNDED) & (high < _UNBOUNDED)
            offset, scale = np.where(scaled, (high + low) / 2, 0), np.where(scaled, (high - low) / 2, 1)
            kind, parts = "box", (offset, scale, (low - offset) / scale, (high - offset) / scale)
        else:
            raise InputError(
                f"the action space is a {type(space).__name__}; it must be Discrete, MultiDiscrete, "
                "MultiBinary or Box. Convert it with a gymnasium.ActionWrapper"
            )
        shape = list(map(int, space.shape or ()))
        flat = (np.broadcast_to(part, shape).astype(float).ravel().tolist() for part in parts)
        return cls(kind, shape, str(space.dtype), *flat)

    @cached_property
    def classes(self) -> list[int]:
        """The number of choices of each element; empty for a Box."""
        return [] if self.kind == "box" else [int(high) + 1 for high in self.high]

    @cached_property
    def space(self) -> spaces.Space:
        """The space of flat actions."""
        if self.kind == "discrete":
            return spaces.Discrete(self.classes[0])
        if self.kind == "multi-discrete":
            return spaces.MultiDiscrete(self.classes)
        if self.kind == "binary":
            return spaces.MultiBinary(len(self.classes))
        return spaces.Box(np.array(self.low, np.float32), np.array(self.high, np.float32))

    @cached_property
    def _affine(self) -> tuple[np.ndarray, np.ndarray] | None:
        if any(self.offset) or any(scale != 1 for scale in self.scale):
            return np.array(self.offset), np.array(self.scale)
        return None

    def flat(self, actions: Any, count: int) -> np.ndarray:
        """A new float32 array (count, elements) from the env's actions."""
        flat = np.array(actions, np.float32).reshape(count, len(self.low))
        if self._affine:
            flat -= self._affine[0]
            flat /= self._affine[1]
        return flat

    def for_env(self, flat: np.ndarray) -> np.ndarray:
        actions = flat.reshape(len(flat), -1)
        if self.kind == "box":
            actions = np.clip(actions, self.low, self.high)
        if self._affine:
            actions = self._affine[0] + self._affine[1] * actions
        if self.kind == "box" and np.dtype(self.dtype).kind != "f":
            actions = np.rint(actions)
        return actions.astype(self.dtype).reshape(len(flat), *self.shape)
