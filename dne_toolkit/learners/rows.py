"""Any VecEnv as a learner needs it: flat actions in, the rows of its senses out."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from ..encoding.senses import Memory, Senses


class VecRows(VecEnvWrapper):
    def __init__(self, venv: VecEnv, senses: Senses) -> None:
        super().__init__(venv, senses.space, senses.actions.space)
        self._senses, self._memory = senses, senses.blank(venv.num_envs)
        self._taken = np.zeros(venv.num_envs)
        self.started_alike = False
        """Whether all envs began with the same observation, as they do in a fixed world."""

    def reset(self) -> np.ndarray:
        rows = self._perceive(self.venv.reset(), np.ones(self.num_envs, bool))
        self.started_alike = self.num_envs > 1 and bool((rows == rows[0]).all())
        return rows

    def step_async(self, actions: np.ndarray) -> None:
        self._taken = actions
        self.venv.step_async(self._senses.actions.for_env(actions))

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, dones, infos = self.venv.step_wait()
        for env in dones.nonzero()[0].tolist():
            one, last = slice(env, env + 1), self._senses.observed.rows(infos[env]["terminal_observation"], 1)
            memory = Memory(*(part[one] for part in self._memory))
            infos[env]["terminal_observation"] = self._senses.perceive(
                memory, last, self._taken[one], ~dones[one]
            ).seen[0]
        return self._perceive(observations, dones), rewards, dones, infos

    def _perceive(self, observations: Any, first: np.ndarray) -> np.ndarray:
        rows = self._senses.observed.rows(observations, self.num_envs)
        self._memory = self._senses.perceive(self._memory, rows, self._taken, first)
        return self._memory.seen
