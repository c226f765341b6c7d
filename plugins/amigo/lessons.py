"""The student's envs: each step's row carries a goal, and reaching that goal pays."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from .teacher import Goals, TaughtPolicy, student_reward, with_goal


class Lessons(VecEnvWrapper):
    policy: TaughtPolicy

    def __init__(self, venv: VecEnv, space: Any, weight: float) -> None:
        super().__init__(venv, space)
        self._weight, self._dtype, self._longest = weight, space.dtype, 1
        self.outcomes: list[tuple[np.ndarray, ...]] = []
        """For the goals that ended: their origins and cells, whether reached, the steps taken, the env's reward."""

    def reset(self) -> np.ndarray:
        rows = self.venv.reset()
        self._goals: Goals | None = None
        self._steps, self._ages = np.zeros((2, self.num_envs), int)
        return self._assign(rows, np.ones(self.num_envs, bool))

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        rows, rewards, dones, infos = self.venv.step_wait()
        assert self._goals
        last = with_goal(rows, self._goals.cell, self._dtype)  # type: ignore[arg-type]
        for env in np.flatnonzero(dones):
            last[env, 1:] = infos[env]["terminal_observation"]
            infos[env]["terminal_observation"] = last[env]
        self._steps += 1
        self._ages += 1
        self._longest = max(self._longest, int(self._ages.max()))  # stands for the episode's time limit
        reached = self.policy.reached(last, self._goals)
        if (due := reached | dones).any():
            self.outcomes.append(tuple(part[due] for part in (*self._goals, reached, self._steps, rewards)))
        paid = rewards + self._weight * reached * student_reward(self._steps, self._longest)
        self._steps[due], self._ages[dones] = 0, 0
        return self._assign(rows, due), paid, dones, infos

    def _assign(self, rows: Any, due: np.ndarray) -> np.ndarray:
        self._goals = self.policy.renewed(with_goal(rows, 0, self._dtype), self._goals, due)
        return with_goal(rows, self._goals.cell, self._dtype)
