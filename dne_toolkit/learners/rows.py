"""What a learner sees of any env: flat actions, and the latest observations as one row."""

from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from ..encoding.actions import Actions
from ..encoding.layout import Layout


def row_space(layout: Layout, frames: int) -> gym.spaces.Box:
    low, high = (0, 255) if layout.dtype == np.uint8 else (-np.inf, np.inf)
    return gym.spaces.Box(low, high, (frames * layout.size,), layout.dtype.type)


def push(history: np.ndarray, rows: np.ndarray, first: Any = None) -> np.ndarray:
    """(envs, frames * size) with `rows` as the newest frame. Where `first`, the older frames are zeros."""
    size = rows.shape[1]
    if history.shape[1] == size:
        return rows
    history = np.concatenate([history[:, size:], rows], axis=1)
    if first is not None:
        history[first, :-size] = 0
    return history


def stack_episode(rows: np.ndarray, frames: int) -> np.ndarray:
    """What `push` gives at each step of one episode, (steps, frames * size)."""
    padded = np.concatenate([np.zeros((frames - 1, rows.shape[1]), rows.dtype), rows])
    return np.concatenate([padded[i : i + len(rows)] for i in range(frames)], axis=1)


class VecRows(VecEnvWrapper):
    def __init__(self, venv: VecEnv, layout: Layout, actions: Actions, frames: int) -> None:
        super().__init__(venv, row_space(layout, frames), actions.space)
        self._layout, self._codec = layout, actions
        self._history = np.zeros((venv.num_envs, frames * layout.size), layout.dtype)

    def reset(self) -> np.ndarray:
        self._history = push(self._history, self._layout.rows(self.venv.reset(), self.num_envs), slice(None))
        return self._history

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self._codec.for_env(actions))

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, dones, infos = self.venv.step_wait()
        for env in dones.nonzero()[0].tolist():
            last = self._layout.rows(infos[env]["terminal_observation"], 1)
            infos[env]["terminal_observation"] = push(self._history[env : env + 1], last)[0]
        self._history = push(self._history, self._layout.rows(observations, self.num_envs), dones)
        return self._history, rewards, dones, infos
