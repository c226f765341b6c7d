"""A pool that plays the stock env's own levels under compiled rules."""

from typing import Any, NamedTuple

import numpy as np
from minigrid import envs as tasks
from minigrid.envs.obstructedmaze import ObstructedMazeEnv
from minigrid.minigrid_env import MiniGridEnv

from . import rooms, rules
from .mission import WORDS, mission_codes

# Won by picking up `env.obj`. Any other env with a step of its own has rules that are not compiled.
_PICK_UP_STEPS = [
    task.step for task in (tasks.KeyCorridorEnv, ObstructedMazeEnv, tasks.UnlockPickupEnv, tasks.BlockedUnlockPickupEnv)
]
# Making a level costs as much as a thousand steps, so episodes draw on a stock that is renewed as they go.
_FIRST_LEVELS, _STEPS_PER_LEVEL, _KEPT_LEVELS = 128, 512, 4096


def can_compile(env_class: Any) -> bool:
    own = isinstance(env_class, type) and env_class.__module__.startswith("minigrid.envs.")
    return own and env_class.reset is MiniGridEnv.reset and env_class.step in (MiniGridEnv.step, *_PICK_UP_STEPS)


class _Level(NamedTuple):
    grid: np.ndarray
    agent: tuple[int, ...]
    mission: np.ndarray


class CompiledPool:
    def __init__(self, env: Any, envs: int, seed: int, fixed_seed: int | None, overview: bool = False) -> None:
        self._env, self._rng, self._fixed = env, np.random.default_rng(seed), fixed_seed is not None
        if isinstance(env, tasks.MultiRoomEnv) and not self._fixed:
            rooms.speed_up(env)
        self.grids = np.zeros((envs, env.width, env.height), np.int32)
        self.agents = np.zeros((envs, 5), np.int64)
        self._missions = np.zeros((envs, WORDS), np.uint8)
        self._levels = [self._new_level(seed if fixed_seed is None else fixed_seed)]
        self._made, self._steps, self._overview = 1, 0, overview

    def reset(self, ids: np.ndarray) -> Any:
        for env, draw in zip(ids.tolist(), self._rng.random(len(ids)).tolist(), strict=True):
            if not self._fixed and self._made < _FIRST_LEVELS + self._steps // _STEPS_PER_LEVEL:
                level, self._made = self._new_level(), self._made + 1
                self._levels.append(level)
                del self._levels[:-_KEPT_LEVELS]
            else:
                level = self._levels[int(draw * len(self._levels))]
            self.grids[env], self.agents[env], self._missions[env] = level
        return self._observations(ids)

    def step(self, actions: np.ndarray, ids: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        self._steps += len(ids)
        outcome = rules.move(self.grids, self.agents, ids, actions, self._env.max_steps)
        return self._observations(ids), *outcome

    def positions(self) -> np.ndarray:
        return self.agents[:, [rules.X, rules.Y]]

    def close(self) -> None:
        self._env.close()

    def _observations(self, ids: np.ndarray) -> dict[str, np.ndarray]:
        if self._overview:
            images = rules.survey(self.grids, self.agents, ids)
        else:
            images = rules.look(self.grids, self.agents, ids, self._env.agent_view_size, self._env.see_through_walls)
        return {"image": images, "direction": self.agents[ids, rules.DIRECTION], "mission": self._missions[ids]}

    def _new_level(self, seed: int | None = None) -> _Level:
        env = self._env
        env.reset(seed=seed)
        prize = env.obj if type(env).step in _PICK_UP_STEPS else None

        def cell(thing: Any) -> int:
            kind, colour, state = thing.encode()
            code = kind | colour << rules.COLOUR_SHIFT | state << rules.STATE_SHIFT | rules.WINS * (thing is prize)
            if kind == rules.BOX:
                code |= (cell(thing.contains) if thing.contains else rules.EMPTY) << rules.CONTENTS_SHIFT
            return code

        grid = np.array([rules.EMPTY if thing is None else cell(thing) for thing in env.grid.grid], np.int32)
        agent = (*env.agent_pos, env.agent_dir, rules.EMPTY, 0)
        return _Level(grid.reshape(env.height, env.width).T, agent, mission_codes(env.mission))
