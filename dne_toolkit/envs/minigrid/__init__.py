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
_FULL_VIEW = "FullyObsWrapper"


def _wrappers(env: gym.Env) -> list[str]:
    return [type(env).__name__, *_wrappers(env.env)] if isinstance(env, gym.Wrapper) else []


class MiniGrid(EnvAdapter):
    name = package = "minigrid"
    marker = "agent_view_size"

    def register(self, env_id: str) -> None:
        if env_id.lower().startswith(("minigrid", "babyai")):
            import_module("minigrid")

    def narrow(self, space: gym.Space) -> gym.Space:
        if isinstance(space, spaces.Dict) and "image" in space.spaces:
            return spaces.Dict({**space.spaces, "image": self.narrow(space["image"])})
        # A view of cells has an odd side or a small one; MiniGrid's pixel views have 8 pixels to a cell.
        shape = space.shape or ()
        if isinstance(space, spaces.Box) and len(shape) == 3 and shape[2] == 3 and (shape[0] % 2 or shape[0] < 24):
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

    def map(self, env: gym.Env) -> dict[str, Any] | None:
        def cells(seed: int) -> set[tuple[int, int, str]]:
            env.reset(seed=seed)
            grid = env.get_wrapper_attr("grid")
            return {(i % grid.width, i // grid.width, thing.type) for i, thing in enumerate(grid.grid) if thing}

        return {"cells": sorted(cells(0) & cells(1) & cells(2))}  # what stays from one layout to the next

    def has_overview(self, env: gym.Env) -> bool:
        return _FULL_VIEW in _wrappers(env)

    def fast_engine(self, env: gym.Env, settings: EnvSettings) -> Engine | None:
        from .compiled import CompiledPool, can_compile  # imports minigrid, which other envs do not need

        spec, changes = env.unwrapped.spec, [name for name in _wrappers(env) if name not in _HARMLESS_WRAPPERS]
        if spec is None or changes not in ([], [_FULL_VIEW]):
            return None
        if can_compile(type(env.unwrapped)):
            return lambda make, envs, seed: CompiledPool(
                make().unwrapped, envs, seed, settings.fixed_seed, bool(changes)
            )
        if not changes and not settings.kwargs and settings.fixed_seed is None and has_twin(spec.id):
            return lambda make, envs, seed: EnvPool(spec.id, envs, seed)
        return None
