"""Small envs and helpers that tests share."""

import os
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import gymnasium as gym
import numpy as np

from dne_toolkit import Backend

ROOT = Path(__file__).parents[1]
BUILT_IN = ["count", "deir", "e3b", "etd", "icm", "noveld", "parts", "ride", "rnd"]
SMALL = {"envs": 4, "n_steps": 16, "batch_size": 32, "n_epochs": 1}


class Corridor(gym.Env):
    """Walk right to win. Action 2 stands still."""

    def __init__(self, length=6, limit=20):
        self.observation_space, self.action_space = gym.spaces.Discrete(length), gym.spaces.Discrete(3)
        self.length, self.limit = length, limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.steps = 0
        return 0, {}

    def step(self, action):
        self.position = max(self.position + (-1, 1, 0)[action], 0)
        self.steps += 1
        won = self.position == self.length - 1
        return self.position, float(won), won, self.steps >= self.limit, {}

    def action_masks(self):
        return np.array([True, True, False])


class Strict(Corridor):
    def step(self, action):
        assert action != 2, "took a masked action"
        return super().step(action)


class Noise(gym.Env):
    """Random observations of any space. It insists on valid actions."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = deepcopy((observation_space, action_space))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        return self.observation_space.sample(), 1.0, False, self.steps >= 7, {}


class Spy(Backend):
    """Scores 1 and keeps what it was shown."""

    name = "spy"
    normalise = False

    def setup(self):
        self.steps = []

    def score(self, batch):
        columns = (batch.env, batch.first, batch.obs[:, 0], batch.actions[:, 0], batch.next_obs[:, 0])
        self.steps += zip(*(column.tolist() for column in columns), strict=True)
        return np.ones(len(batch.env))

    def update(self, batch):
        pass

    def state(self):
        return {}

    def load_state(self, state):
        pass


def play(policy, env, seed=0):
    observation, _ = env.reset(seed=seed)
    state, total, done, first = None, 0, False, True
    while not done:
        action, state = policy.predict(observation, state=state, episode_start=first)
        observation, reward, terminated, truncated, _ = env.step(action)
        total, done, first = total + reward, terminated or truncated, False
    return total


def environment(*paths):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [Path(__file__).parent, *paths]))}


def python(*arguments, paths=(), check=True):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment(*paths), capture_output=True, text=True, timeout=400
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def dne(*arguments, **options):
    return python("-m", "dne_toolkit", *arguments, **options)


if "Corridor-v0" not in gym.registry:
    gym.register("Corridor-v0", Corridor)
