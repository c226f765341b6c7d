"""Train a team on an env defined in this script, then play the saved policy."""

import gymnasium as gym
import numpy as np

from dne_toolkit import load, train


class Lock(gym.Env):
    """Eight digits in the right order open it. A wrong one starts it again."""

    observation_space = gym.spaces.Discrete(9)
    action_space = gym.spaces.Discrete(5)
    code = np.random.default_rng(0).integers(5, size=8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.correct = 0
        return self.correct, {}

    def step(self, action):
        self.correct = self.correct + 1 if action == self.code[self.correct] else 0
        opened = self.correct == len(self.code)
        return self.correct, float(opened), opened, False, {}


gym.register("Lock-v0", Lock, max_episode_steps=20)
result = train("Lock-v0", steps="1M", target_return=0.95)
print(f"solved: {result.solved}, after {result.total_steps:,} steps")

policy, env = load(result.directory), gym.make("Lock-v0")
observation, _ = env.reset()
state, done = None, False
while not done:
    action, state = policy.predict(observation, state, deterministic=True)
    observation, reward, terminated, truncated, _ = env.step(action)
    done = terminated or truncated
print("reward:", reward)
