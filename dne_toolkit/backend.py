"""What a novelty backend is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from . import settings as core
from .encoding.actions import Actions
from .encoding.layout import Layout

Arrays = dict[str, np.ndarray]


class Transitions(NamedTuple):
    """A batch of steps. Those of one env are in the order in which they happened."""

    obs: np.ndarray
    """(batch, layout.size)"""
    actions: np.ndarray
    """(batch, elements), float32: choices counted from 0, or reals scaled to [-1, 1]."""
    next_obs: np.ndarray
    """(batch, layout.size). An episode's last step ends in its terminal observation."""
    env: np.ndarray
    """(batch,) The index of the env that made each step."""
    first: np.ndarray
    """(batch,) Whether `obs` began an episode."""

    @classmethod
    def unordered(cls, obs: np.ndarray, actions: np.ndarray, next_obs: np.ndarray) -> "Transitions":
        """Steps taken out of their episodes, which only a lifelong backend can score."""
        return cls(obs, actions, next_obs, np.zeros(len(obs), int), np.zeros(len(obs), bool))

    @classmethod
    def join(cls, batches: Sequence["Transitions"]) -> "Transitions":
        return batches[0] if len(batches) == 1 else cls(*map(np.concatenate, zip(*batches, strict=True)))


class Backend(ABC):
    """Scores transitions by their novelty, and learns from them. It knows nothing of peers or processes."""

    name: ClassVar[str]

    episodic: ClassVar[bool] = False
    """Whether `score` remembers the current episode. Peers cannot score with such a backend."""

    normalise: ClassVar[bool] = True
    """Whether scores have an arbitrary scale, and so are divided by their recent mean before mixing."""

    class Settings(core.Settings):
        """Subclass this to declare settings; `--set backend.NAME=VALUE` reaches them."""

    def __init__(self, layout: Layout, actions: Actions, settings: Any, envs: int = 1, device: str = "cpu") -> None:
        self.layout, self.actions, self.settings = layout, actions, settings
        self.envs, self.device = envs, device
        self.setup()

    def setup(self) -> None:  # noqa: B027
        """Build tables and networks."""

    @abstractmethod
    def score(self, batch: Transitions) -> np.ndarray:
        """(batch,) scores of at least 0, higher for what is newer. Leaves `state()` as it was."""

    @abstractmethod
    def update(self, batch: Transitions) -> dict[str, float] | None:
        """Learn from the steps since the last update. What it returns is logged."""

    @abstractmethod
    def state(self) -> Arrays:
        """All that another instance needs to give the same scores."""

    @abstractmethod
    def load_state(self, state: Arrays) -> None:
        """Replace the state."""

    def training_state(self) -> Arrays:
        """What learning needs beyond `state()`, such as an optimiser's. It is saved, but not sent to peers."""
        return {}

    def load_training_state(self, state: Arrays) -> None:  # noqa: B027
        """Replace the training state."""

    def changes(self) -> Arrays | None:
        """What changed since the last call, for a state too large to publish whole each time."""
        return None

    def load_changes(self, changes: Arrays) -> None:
        """Apply what another instance's `changes` returned."""
        raise NotImplementedError(f"{type(self).__name__} defines changes() but not load_changes()")


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def unnest(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in arrays.items() if name.startswith(start)}
