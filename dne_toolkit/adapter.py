"""What an env adapter is: the knowledge of one family of envs, kept out of learners and backends."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from .settings import EnvSettings


class Pool(Protocol):
    """Envs that step together and never reset on their own. `ids` picks some of them, in rising order."""

    def reset(self, ids: np.ndarray) -> Any:
        """A batch of first observations, as `EnvAdapter.observe` gives them."""

    def step(self, actions: np.ndarray, ids: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """Observations, rewards, terminated, truncated."""

    def positions(self) -> np.ndarray | None:
        """`EnvAdapter.position` of every env, (envs, coordinates)."""

    def close(self) -> None: ...


Engine = Callable[[Callable[[], gym.Env], int, int], Pool]
"""Makes a pool from a function that makes the stock env, a number of envs, and a seed."""


class EnvAdapter:
    """The base changes nothing, and serves every env that no adapter claims."""

    name: ClassVar[str] = "plain"

    package: ClassVar[str] = ""
    """The adapter claims envs whose class derives from one in this package."""

    marker: ClassVar[str | None] = None
    """An attribute that only this family's envs have. It tells a wrapper of envs in other processes what they are."""

    def claims(self, env_class: type) -> bool:
        return any(base.__module__.partition(".")[0] == self.package for base in env_class.__mro__)

    def register(self, env_id: str) -> None:
        """If this unregistered id is of the family, import or register what it needs."""

    def check(self, spec: EnvSpec) -> None:
        """If this registered env is of the family and lacks a package, say how to install it."""

    def defaults(self, spec: EnvSpec | None, preset: str | None) -> dict[str, Any]:
        """Settings for the family, nested as in a config file. The user's own win."""
        return {}

    def make_arguments(self, settings: EnvSettings) -> tuple[dict[str, Any], int]:
        """The keyword arguments of gym.make, and the action repeat that they leave undone."""
        return dict(settings.kwargs), settings.repeat

    def wrap(self, env: gym.Env) -> gym.Env:
        """Mend the env's behaviour. Observations are changed in `observe`, which a saved policy reuses."""
        return env

    def narrow(self, space: gym.Space) -> gym.Space:
        """The same observations under their true bounds."""
        return space

    def novelty_keys(self, space: gym.Space) -> tuple[str, ...] | None:
        """The parts of the observation that novelty sees by default; None for all."""
        return None

    def observed_space(self, space: gym.Space) -> gym.Space:
        """The space of what `observe` returns."""
        return self.narrow(space)

    def observe(self, observation: Any) -> Any:
        """Preprocess one observation."""
        return observation

    def position(self, env: gym.Env) -> Any:
        """Numbers that say where the agent is, in cells, or None. Only coverage and heatmaps use them."""
        return env.get_wrapper_attr("coverage_position")() if env.has_wrapper_attr("coverage_position") else None

    def map(self, env: gym.Env) -> dict[str, Any] | None:
        """What to draw under a heatmap, from a new env: "walls" as (x1, y1, x2, y2), or "cells" as (x, y, kind)."""
        return None

    def has_overview(self, env: gym.Env) -> bool:
        """Whether the observation is a map of the whole world, and not a view that moves with the agent."""
        return env.has_wrapper_attr("fully_observed") and bool(env.get_wrapper_attr("fully_observed"))

    def fast_engine(self, env: gym.Env, settings: EnvSettings) -> Engine | None:
        """A faster engine for exactly this env, if there is one. It must honour `settings.fixed_seed`."""
        return None
