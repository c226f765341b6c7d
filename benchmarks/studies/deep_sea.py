"""DeepSea (Osband et al., 2020): one of 2^size paths is rewarded, and every step along it costs a little."""

import gymnasium as gym
import numpy as np


class DeepSea(gym.Env):
    """Each step sinks one row and moves left or right. Which action means right differs from cell to cell."""

    def __init__(self, size=20):
        self.observation_space, self.action_space = gym.spaces.Discrete(size * size + 1), gym.spaces.Discrete(2)
        self.size, self.right = size, np.random.default_rng(0).integers(2, size=(size, size))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = self.column = 0
        return 0, {}

    def step(self, action):
        right = action == self.right[self.row, self.column]
        reward = right * (float(self.column == self.size - 1) - 0.01 / self.size)
        self.row, self.column = self.row + 1, max(self.column + (1 if right else -1), 0)
        ended = self.row == self.size
        return self.row * self.size + self.column * (not ended), reward, ended, False, {}


gym.register("DeepSea-v0", DeepSea)
