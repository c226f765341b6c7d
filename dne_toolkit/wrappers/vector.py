"""The wrapper of a Gymnasium vector env."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from ..registry import adapter_for, env_class
from .base import Exploring, build_engine


class VectorDivideAndExplore(Exploring, VectorWrapper):
    """`DivideAndExplore` for all envs at once, with one backend, under any autoreset mode."""

    def __init__(self, env: VectorEnv, backend: Any = "count", **options: Any) -> None:
        super().__init__(env)
        local = getattr(env.unwrapped, "envs", None)
        adapter = adapter_for(type(local[0].unwrapped) if local else env_class(env.spec))
        spaces = env.single_observation_space, env.single_action_space
        self.engine = build_engine(*spaces, env.num_envs, adapter, backend, **options)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resetting = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        chosen = (options or {}).get("reset_mask", slice(None))  # read first: the env removes it
        observations, infos = self.env.reset(seed=seed, options=options)
        self.engine.start(self.engine.view.batch(observations, self.num_envs)[chosen], chosen)
        self._resetting[chosen] = False
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        engine, done = self.engine, terminated | truncated
        rows = reached = engine.view.batch(observations, self.num_envs)
        ended, starting = np.flatnonzero(done).tolist(), self._resetting
        # Under next-step autoreset, the step after an episode's end only resets: it is no transition.
        live = ~starting if starting.any() else None
        if self._mode is AutoresetMode.NEXT_STEP:
            self._resetting = done
        elif self._mode is AutoresetMode.SAME_STEP and ended:
            reached, starting = rows.copy(), done
            for env in ended:
                reached[env] = engine.view.one(infos["final_obs"][env])
        bonus = engine.step(actions, reached, rewards.tolist(), ended, live)
        if starting.any():
            engine.start(rows[starting], starting)
        for name, values in (("extrinsic_reward", rewards), ("intrinsic_reward", bonus)):
            infos = {**infos, name: values, f"_{name}": np.ones(self.num_envs, bool)}
        return observations, engine.extrinsic_weight * rewards + bonus, terminated, truncated, infos

    def close(self, **kwargs: Any) -> None:
        self.engine.close()
        super().close(**kwargs)
