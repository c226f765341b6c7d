"""envpool's engine, for families with rules of their own."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .mission import WORDS, mission_codes

# Only those that the tests compare with the stock envs. Its MultiRoom and Dynamic-Obstacles differ.
FAMILIES = ("Fetch", "GoToDoor", "Memory", "RedBlueDoors", "Unlock-")


def has_twin(env_id: str) -> bool:
    listed = re.match(f"MiniGrid-({'|'.join(FAMILIES)})", env_id) and find_spec("envpool")
    return bool(listed) and env_id in import_module("envpool").list_all_envs()


class EnvPool:
    def __init__(self, env_id: str, envs: int, seed: int) -> None:
        self._pool = import_module("envpool").make(
            env_id, env_type="gymnasium", num_envs=envs, num_threads=1, seed=seed % 2**30
        )
        self._missions = np.zeros((envs, WORDS), np.uint8)
        self._positions = np.zeros((envs, 2), int)

    def reset(self, ids: np.ndarray) -> Any:
        observations, _ = self._pool.reset(ids.astype(np.int32))
        for env, text in zip(ids, observations["mission"], strict=True):
            self._missions[env] = mission_codes(text.tobytes().decode())
        return observations | {"mission": self._missions[ids]}

    def step(self, actions: np.ndarray, ids: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        observations, rewards, terminated, truncated, info = self._pool.step(actions, ids)
        self._positions[ids] = info["agent_pos"]
        return observations | {"mission": self._missions[ids]}, rewards, terminated, truncated

    def positions(self) -> np.ndarray:
        return self._positions

    def close(self) -> None:
        self._pool.close()
