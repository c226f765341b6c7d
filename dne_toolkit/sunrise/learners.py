"""The learners sunrise-sac and sunrise-rainbow."""

from typing import Any, ClassVar

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from ..encoding.actions import Actions
from ..encoding.layout import Layout
from ..encoding.senses import Senses
from ..errors import InputError
from ..hookspecs import hookimpl
from ..learner import Learner
from .base import Sunrise
from .rainbow import SunriseRainbow
from .sac import SunriseSAC
from .settings import RainbowSettings, SacSettings


class _Ensemble(Learner):
    algorithm: ClassVar[type[Sunrise]]

    @classmethod
    def defaults(cls, layout: Layout, actions: Actions) -> dict[str, Any]:
        return {
            "agents": 1,
            "steps": 100_000 if layout.images else 200_000,
            "backend": {"name": "none"},
            "episodic": {"name": "none"},
            "learner": {"envs": 1},
            "team": {"merge": False},
            "eval": {"deterministic": True, "episodes": 10},
        }

    def build(self, env: VecEnv, senses: Senses, seed: int | None, device: str) -> BaseAlgorithm:
        if senses.actions.kind == "box" and max(map(abs, senses.actions.low + senses.actions.high)) > 1 + 1e-6:
            raise InputError("the env's actions are unbounded, but SUNRISE needs bounds. Use the learner ppo")
        own = self.settings.model_dump(include=set(self.algorithm.Settings.model_fields))
        rows = {"layout": senses.layout, "frames": senses.frames}
        return self.algorithm("MlpPolicy", env, policy_kwargs=rows, seed=seed, device=device, **own)


class Sac(_Ensemble):
    """SUNRISE on SAC, for Box actions."""

    name, algorithm = "sunrise-sac", SunriseSAC

    class Settings(SacSettings, Learner.Settings):
        pass


class Rainbow(_Ensemble):
    """SUNRISE on data-efficient Rainbow, for Discrete actions."""

    name, algorithm = "sunrise-rainbow", SunriseRainbow

    class Settings(RainbowSettings, Learner.Settings):
        pass


@hookimpl
def dne_learners() -> list[type[Learner]]:
    return [Sac, Rainbow]
