"""A pool as an SB3 VecEnv."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from ..adapter import Pool
from ..encoding import trees
from ..wrappers.sb3 import UNFINISHED
from .stock import StockPool


class BatchEnv(VecEnv):
    """Resets finished envs, and records episodes as SB3's Monitor does. The pool holds the seeds.

    Envs that time out together would stay in step, and each rollout would show one phase of an episode.
    So after the first such timeout, each env's next episode is cut at another point and left unrecorded.

    With no pool it has spaces only, which is enough to build a model.
    """

    def __init__(self, pool: Pool | None, envs: int, observation_space: gym.Space, action_space: gym.Space) -> None:
        self._pool: Any = pool
        self._stock = pool if isinstance(pool, StockPool) else None
        super().__init__(envs, observation_space, action_space)
        self.episodes = 0
        self.recent: deque[tuple[float, int]] = deque(maxlen=100)
        """The return and length of the latest episodes."""
        self.watchers: list[Callable[[Any, int], None]] = []
        """Each gets each step's observations and their number, before any env is reset."""
        self._all = np.arange(envs)
        self._returns, self._lengths = np.zeros(envs), np.zeros(envs, int)
        self._began = time.time()
        self._clock = 0
        self._cuts: np.ndarray | None = None

    def reset(self) -> Any:
        self._returns[:] = self._lengths[:] = 0
        return self._pool.reset(self._all)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated = self._pool.step(self._actions, self._all)
        for watch in self.watchers:
            watch(observations, self.num_envs)
        self._returns += rewards
        self._lengths += 1
        infos = [info.copy() for info in self._stock.infos] if self._stock else [{} for _ in range(self.num_envs)]
        if self._cuts is None and self.num_envs > 1 and 2 * truncated.sum() > self.num_envs:
            self._cuts = self._clock + 1 + self._all * int(self._lengths.max()) // self.num_envs
        cut = (self._cuts == self._clock) & ~(terminated | truncated)
        self._clock += 1
        dones = terminated | truncated | cut
        ended = dones.nonzero()[0]
        for env in ended.tolist():
            infos[env] |= {
                "terminal_observation": trees.take(observations, env),
                "TimeLimit.truncated": not terminated[env],
            }
            if cut[env]:
                infos[env][UNFINISHED] = True
            else:
                total, length = float(self._returns[env]), int(self._lengths[env])
                infos[env]["episode"] = {"r": total, "l": length, "t": time.time() - self._began}
                self.recent.append((total, length))
                self.episodes += 1
        if len(ended):
            self._returns[ended] = self._lengths[ended] = 0
            trees.put(observations, ended, self._pool.reset(ended))
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        if self._pool:
            self._pool.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name == "render_mode":
            return [None for _ in self._get_indices(indices)]
        return [env.get_wrapper_attr(attr_name) for env in self._envs(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for env in self._envs(indices):
            env.set_wrapper_attr(attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _envs(self, indices: Any) -> list[gym.Env]:
        if self._stock is None:
            raise AttributeError("a fast engine's envs are not Python objects; set env.fast=false to reach them")
        return [self._stock.envs[i] for i in self._get_indices(indices)]
