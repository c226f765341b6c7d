"""What the three wrappers share: their options, freezing, saving and pickling."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
import safetensors.numpy

from .. import registry
from ..adapter import EnvAdapter
from ..errors import InputError
from ..files import write_arrays
from ..reward.engine import RewardEngine
from ..settings import RewardSettings, validate

if TYPE_CHECKING:
    from ..board.shared import Board


def build_engine(
    observation_space: gym.Space,
    action_space: gym.Space,
    envs: int,
    adapter: EnvAdapter,
    backend: Any,
    *,
    episodic: Any = None,
    board: "Board | str | None" = None,
    slot: int | None = None,
    features: Callable | None = None,
    device: str = "cpu",
    seed: int | None = None,
    **settings: Any,
) -> RewardEngine:
    """The engine for a wrapper's options; docs/wrappers.md describes them."""
    if isinstance(backend, RewardEngine):
        return backend
    space = adapter.narrow(observation_space)
    reward = validate(RewardSettings, {"keys": adapter.novelty_keys(space)} | settings)
    choices = registry.choose("backend", backend, "backend"), registry.choose("backend", episodic, "episodic")
    if isinstance(board, str):
        from ..board.shared import Board  # needs POSIX, which a wrapper on its own does not

        board = Board(board)
    seat = board.join(slot) if board else None
    try:
        return RewardEngine(
            space, action_space, envs, *choices, reward, seat=seat, features=features, device=device, seed=seed
        )
    except BaseException:
        if seat:
            seat.close()
        raise


class Exploring:
    engine: RewardEngine

    @property
    def frozen(self) -> bool:
        """While true, rewards are the env's own and nothing is learnt."""
        return self.engine.frozen

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self.engine.frozen = frozen

    @property
    def metrics(self) -> dict[str, float]:
        """The bonus's size, weight and share of the reward, and the backend's losses."""
        return dict(self.engine.metrics)

    def save(self, path: str | os.PathLike) -> None:
        """Write the backend, the statistics and the decay to a safetensors file."""
        identity = np.frombuffer(self.engine.identity.encode(), np.uint8)
        write_arrays(Path(path), self.engine.state() | {"identity": identity})

    def load(self, path: str | os.PathLike) -> None:
        """Continue from what `save` wrote, in a wrapper with the same backend and spaces."""
        try:
            state = safetensors.numpy.load_file(path)
            identity = state["identity"].tobytes().decode()
        except (OSError, KeyError, safetensors.SafetensorError) as error:
            raise InputError(f"{path} is not a wrapper's saved state: {error}") from error
        if identity != self.engine.identity:
            raise InputError(f"{path} holds {identity}, but this wrapper has {self.engine.identity}")
        self.engine.load_state(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Spelled out, or a wrapper's __getattr__ would look for it in an env that is not there yet.
        self.__dict__.update(state)
