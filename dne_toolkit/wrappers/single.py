"""The wrapper of one Gymnasium env."""

from typing import Any

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor

from ..registry import adapter_for
from .base import Exploring, build_engine


class DivideAndExplore(Exploring, Monitor, gym.utils.RecordConstructorArgs):
    """Adds an exploration bonus to the reward, and `extrinsic_reward` and `intrinsic_reward` to `info`.

    It is an SB3 `Monitor` of the env's own reward. SB3 therefore adds none outside it, and its logs and
    `evaluate_policy` report the task's return, not the shaped one.
    """

    def __init__(self, env: gym.Env, backend: Any = "count", **options: Any) -> None:
        alone = {name: value for name, value in options.items() if name not in ("board", "slot")}
        gym.utils.RecordConstructorArgs.__init__(self, _disable_deepcopy=True, backend=backend, **alone)
        Monitor.__init__(self, env)
        adapter = adapter_for(type(env.unwrapped))
        self.engine = build_engine(env.observation_space, env.action_space, 1, adapter, backend, **options)
        inner = env
        while isinstance(inner, gym.Wrapper) and not isinstance(inner, Monitor):
            inner = inner.env
        self._monitored = isinstance(inner, Monitor)  # that one may see a rawer reward, so its record stands

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:  # type: ignore[override]
        observation, info = super().reset(seed=seed, options=options)
        self.engine.start(self.engine.view.one(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self.env.step if self._monitored else super().step
        observation, reward, terminated, truncated, info = step(action)
        engine, earned = self.engine, float(reward)
        ended = [0] if terminated or truncated else []
        bonus = engine.step(action, engine.view.one(observation), [earned], ended).item()
        info = {**info, "extrinsic_reward": earned, "intrinsic_reward": bonus}
        return observation, engine.extrinsic_weight * earned + bonus, terminated, truncated, info

    def close(self) -> None:
        self.engine.close()
        super().close()
