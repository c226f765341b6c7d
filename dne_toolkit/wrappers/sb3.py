"""The wrapper of an SB3 VecEnv."""

from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecMonitor, is_vecenv_wrapped

from ..registry import adapter_by_marker
from .base import Exploring, build_engine

UNFINISHED = "unfinished"
"""An info key: the episode was cut early, so its return says nothing of the policy."""


class VecDivideAndExplore(Exploring, VecEnvWrapper):
    """`DivideAndExplore` for all envs at once, with one backend.

    If `deferred`, steps return the env's part of the reward and the learner collects the bonus with
    `engine.settle()` after each rollout.
    """

    def __init__(self, venv: VecEnv, backend: Any = "count", *, deferred: bool = False, **options: Any) -> None:
        self.set_venv(venv)
        adapter = adapter_by_marker(venv.has_attr)
        self.engine = build_engine(
            venv.observation_space, venv.action_space, venv.num_envs, adapter, backend, **options
        )
        self.deferred = deferred
        self._actions: Any = None

    def set_venv(self, venv: VecEnv) -> None:
        """Wrap `venv`. As with SB3's VecNormalize, a pickle holds the state without the envs, so it needs this."""
        # SB3 reports the shaped reward wherever no monitor lies inside.
        monitored = is_vecenv_wrapped(venv, VecMonitor) or venv.env_is_wrapped(Monitor)[0]
        VecEnvWrapper.__init__(self, venv if monitored else VecMonitor(venv))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"venv": None, "class_attributes": {}}

    def reset(self) -> Any:
        observations = self.venv.reset()
        self.engine.start(self.engine.view.batch(observations, self.num_envs))
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions
        self.venv.step_async(actions)

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, dones, infos = self.venv.step_wait()
        engine, earned, ended = self.engine, rewards.tolist(), dones.nonzero()[0].tolist()
        rows = engine.view.batch(observations, self.num_envs)
        starts = rows[ended] if ended else None
        for env in ended:
            rows[env] = engine.view.one(infos[env]["terminal_observation"])
        finished = [env for env in ended if UNFINISHED not in infos[env]]
        shaped = engine.extrinsic_weight * rewards
        if self.deferred:
            engine.record(self._actions, rows, earned, finished)
        else:
            bonus = engine.step(self._actions, rows, earned, finished)
            shaped += bonus
            for info, extrinsic, intrinsic in zip(infos, earned, bonus.tolist(), strict=True):
                info["extrinsic_reward"], info["intrinsic_reward"] = extrinsic, intrinsic
        if starts is not None:
            engine.start(starts, np.array(ended))
        return observations, shaped, dones, infos

    def close(self) -> None:
        self.engine.close()
        self.venv.close()
