"""MiniGrid and BabyAI: true bounds for the grid, the mission as word codes, and envpool's engine."""

import re
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from ..adapter import EnvAdapter, Pool
from ..settings import EnvSettings

_HIGHEST_CELL = (10, 5, 3)  # object, colour, state (or, in a full view, the agent's direction)
_MISSION_WORDS = 8
_VOCABULARY = (
    "red green blue purple yellow grey ball box key door goal object "
    "pick go open put get next near left right front behind then after"
).split()  # fmt: skip
_WORD_CODES = {word: code for code, word in enumerate(_VOCABULARY, 1)}
# The families whose envpool twins the tests compare with the stock envs.
_FAST_FAMILIES = re.compile(
    r"MiniGrid-(BlockedUnlockPickup|DistShift|DoorKey|Empty|FourRooms|KeyCorridor|Lava(Crossing|Gap)"
    r"|LockedRoom|MultiRoom|ObstructedMaze|RedBlueDoors|SimpleCrossing|Unlock)"
)


@lru_cache(maxsize=4096)
def mission_codes(mission: str) -> np.ndarray:
    """The first words of the mission that carry meaning, as codes, padded with 0."""
    codes = [_WORD_CODES[word] for word in re.findall("[a-z]+", mission) if word in _WORD_CODES]
    return np.array((codes + [0] * _MISSION_WORDS)[:_MISSION_WORDS], np.uint8)


class MiniGrid(EnvAdapter):
    name = package = "minigrid"

    def register(self, env_id: str) -> None:
        if env_id.lower().startswith(("minigrid", "babyai")):
            import_module(".tasks", __package__)

    def narrow(self, space: gym.Space) -> gym.Space:
        if isinstance(space, spaces.Dict) and "image" in space.spaces:
            return spaces.Dict({**space.spaces, "image": self.narrow(space["image"])})
        # A view of cells has an odd side; MiniGrid's pixel views have 8 pixels to a cell.
        shape = space.shape or ()
        if isinstance(space, spaces.Box) and len(shape) == 3 and shape[2] == 3 and shape[0] % 2:
            return spaces.Box(0, np.broadcast_to(_HIGHEST_CELL, shape).astype(np.uint8), dtype=np.uint8)
        return space

    def novelty_keys(self, space: gym.Space) -> tuple[str, ...] | None:
        return ("image",) if isinstance(space, spaces.Dict) and "image" in space.spaces else None

    def observed_space(self, space: gym.Space) -> gym.Space:
        space = self.narrow(space)
        if isinstance(space, spaces.Dict) and type(space.get("mission")).__name__.endswith("MissionSpace"):
            words = spaces.Box(0, len(_VOCABULARY), (_MISSION_WORDS,), np.uint8)
            return spaces.Dict({**space.spaces, "mission": words})
        return space

    def observe(self, observation: Any) -> Any:
        if isinstance(observation, dict) and isinstance(observation.get("mission"), str):
            return {**observation, "mission": mission_codes(observation["mission"])}
        return observation

    def preload(self, spec: EnvSpec, settings: EnvSettings) -> None:
        self._twin(spec, settings)

    def fast_pool(self, spec: EnvSpec, settings: EnvSettings, envs: int, seed: int, threads: int) -> Pool | None:
        twin = self._twin(spec, settings)
        return _EnvPool(*twin, envs, seed, threads) if twin else None

    def _twin(self, spec: EnvSpec, settings: EnvSettings) -> tuple[str, dict[str, Any]] | None:
        changed = settings.kwargs or settings.wrappers or settings.repeat > 1 or settings.fixed_seed is not None
        stock = str(spec.entry_point).startswith("minigrid.")
        if changed or not (settings.fast and stock and _FAST_FAMILIES.match(spec.id) and find_spec("envpool")):
            return None
        task, arguments = import_module(".tasks", __package__).FAST_EQUIVALENTS.get(spec.id, (spec.id, {}))
        return (task, arguments) if task in import_module("envpool").list_all_envs() else None


class _EnvPool:
    def __init__(self, task: str, arguments: dict[str, Any], envs: int, seed: int, threads: int) -> None:
        self._pool = import_module("envpool").make(
            task, env_type="gymnasium", num_envs=envs, num_threads=threads, seed=seed % 2**30, **arguments
        )
        self._missions = np.zeros((envs, _MISSION_WORDS), np.uint8)

    def reset(self, ids: np.ndarray) -> Any:
        observations, _ = self._pool.reset(ids.astype(np.int32))
        for env, text in zip(ids, observations["mission"], strict=True):
            self._missions[env] = mission_codes(text.tobytes().decode())
        return observations | {"mission": self._missions[ids]}

    def step(self, actions: np.ndarray, ids: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        observations, rewards, terminated, truncated, _ = self._pool.step(actions, ids)
        return observations | {"mission": self._missions[ids]}, rewards, terminated, truncated

    def close(self) -> None:
        self._pool.close()
