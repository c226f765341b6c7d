"""A pool of ordinary Gymnasium envs."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from ..adapter import EnvAdapter
from ..encoding import trees


class StockPool:
    """Env i is seeded with `seed + i`. `infos[i]` is its latest info."""

    def __init__(self, make: Callable[[], gym.Env], adapter: EnvAdapter, envs: int, seed: int) -> None:
        self.envs = [make() for _ in range(envs)]
        self.infos: list[dict[str, Any]] = [{} for _ in range(envs)]
        self._adapter = adapter
        self._seeds = {env: seed + env for env in range(envs)}

    def reset(self, ids: np.ndarray) -> Any:
        firsts = [self.envs[env].reset(seed=self._seeds.pop(env, None))[0] for env in ids.tolist()]
        return trees.stack([self._adapter.observe(observation) for observation in firsts])

    def step(self, actions: np.ndarray, ids: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        outcomes = []
        for env, action in zip(ids.tolist(), actions.tolist() if actions.ndim == 1 else actions, strict=True):
            observation, reward, terminated, truncated, self.infos[env] = self.envs[env].step(action)
            outcomes.append((self._adapter.observe(observation), float(reward), terminated, truncated))
        observations, rewards, terminations, truncations = zip(*outcomes, strict=True)
        return (trees.stack(observations), np.array(rewards), np.array(terminations, bool), np.array(truncations, bool))

    def positions(self) -> np.ndarray | None:
        if self._adapter.position(self.envs[0]) is None:
            return None
        return np.array([self._adapter.position(env) for env in self.envs], float).reshape(len(self.envs), -1)

    def close(self) -> None:
        for env in self.envs:
            env.close()
