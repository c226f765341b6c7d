"""MiniGrid and BabyAI: true bounds for the grid, the mission as word codes, and faster engines."""

from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ...adapter import Engine, EnvAdapter
from ...settings import EnvSettings
from .envpool import EnvPool, has_twin
from .mission import VOCABULARY, WORDS, mission_codes

_HIGHEST_CELL = (10, 5, 3)  # object, colour, state (or, in a full view, the agent's direction)
_HARMLESS_WRAPPERS = ("OrderEnforcing", "PassiveEnvChecker")


class MiniGrid(EnvAdapter):
    name = package = "minigrid"
    marker = "agent_view_size"

    def register(self, env_id: str) -> None:
        if env_id.lower().startswith(("minigrid", "babyai")):
            import_module("minigrid")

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
            words = spaces.Box(0, len(VOCABULARY), (WORDS,), np.uint8)
            return spaces.Dict({**space.spaces, "mission": words})
        return space

    def observe(self, observation: Any) -> Any:
        if isinstance(observation, dict) and isinstance(observation.get("mission"), str):
            return {**observation, "mission": mission_codes(observation["mission"])}
        return observation

    def position(self, env: gym.Env) -> Any:
        return env.get_wrapper_attr("agent_pos")

    def fast_engine(self, env: gym.Env, settings: EnvSettings) -> Engine | None:
        from .compiled import CompiledPool, can_compile  # imports minigrid, which other envs do not need

        spec, inner = env.unwrapped.spec, env
        while type(inner).__name__ in _HARMLESS_WRAPPERS:
            inner = inner.env  # type: ignore[attr-defined]
        if spec is None or inner is not env.unwrapped:
            return None
        if can_compile(type(env.unwrapped)):
            return lambda make, envs, seed: CompiledPool(make().unwrapped, envs, seed, settings.fixed_seed)
        if not settings.kwargs and settings.fixed_seed is None and has_twin(spec.id):
            return lambda make, envs, seed: EnvPool(spec.id, envs, seed)
        return None
