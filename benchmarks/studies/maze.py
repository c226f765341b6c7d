"""A large maze whose observation gives the position, as a game's state would."""

from functools import cache

import gymnasium as gym
import numpy as np

MOVES = ((1, 0), (0, 1), (-1, 0), (0, -1))


@cache
def exits(side):
    """(side, side, 4): whether each move is open."""
    opened = np.zeros((side, side, 4), int)
    rng, reached, frontier = np.random.default_rng(0), set(), [((side // 2, side // 2), None)]
    while frontier:  # Prim's algorithm, whose mazes branch often
        (x, y), move = frontier.pop(rng.integers(len(frontier)))
        if (x, y) in reached or not (0 <= x < side and 0 <= y < side):
            continue
        reached.add((x, y))
        if move is not None:
            opened[x - MOVES[move][0], y - MOVES[move][1], move] = opened[x, y, (move + 2) % 4] = 1
        frontier += [((x + dx, y + dy), move) for move, (dx, dy) in enumerate(MOVES)]
    return opened


class Maze(gym.Env):
    """One fixed maze with no loops and no reward, entered at its centre."""

    def __init__(self, side=64):
        self.observation_space = gym.spaces.MultiDiscrete([side, side, 2, 2, 2, 2])
        self.action_space = gym.spaces.Discrete(4)
        self.start, self.exits = (side // 2, side // 2), exits(side)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.start
        return self._observation(), {}

    def step(self, action):
        if self.exits[self.cell][action]:
            self.cell = (self.cell[0] + MOVES[action][0], self.cell[1] + MOVES[action][1])
        return self._observation(), 0.0, False, False, {}

    def _observation(self):
        return np.array([*self.cell, *self.exits[self.cell]])


gym.register("Maze-v0", Maze, max_episode_steps=200)
