"""MiniGrid's moves and view, compiled, for all envs at once.

A cell is an int32: MiniGrid's object (bits 0-3), colour (4-6) and state (7-8), whether picking it up
wins (9), and from bit 10 the cell that a box holds. An agent is a row of x, y, direction, load and steps.
"""

import numpy as np
from numba import njit

EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA, AGENT = range(1, 11)
COLOUR_SHIFT, STATE_SHIFT, WINS, CONTENTS_SHIFT = 4, 7, 1 << 9, 10
X, Y, DIRECTION, LOAD, STEPS = range(5)
_LEFT, _RIGHT, _FORWARD, _PICK_UP, _DROP, _TOGGLE = range(6)
_OPEN, _CLOSED, _LOCKED = range(3)
_DX, _DY = (1, 0, -1, 0), (0, 1, 0, -1)
_GREY_WALL = WALL | 5 << COLOUR_SHIFT


@njit(cache=True, inline="always")
def _parts(cell: int) -> tuple[int, int, int]:
    return cell & 15, cell >> COLOUR_SHIFT & 7, cell >> STATE_SHIFT & 3


@njit(cache=True, inline="always")
def _at(grids: np.ndarray, env: int, x: int, y: int) -> int:
    return grids[env, x, y] if 0 <= x < grids.shape[1] and 0 <= y < grids.shape[2] else _GREY_WALL


@njit(cache=True)
def move(
    grids: np.ndarray, agents: np.ndarray, ids: np.ndarray, actions: np.ndarray, max_steps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rewards, terminated and truncated."""
    rewards, terminated, truncated = (np.zeros(len(ids)), np.zeros(len(ids), np.bool_), np.zeros(len(ids), np.bool_))
    for i in range(len(ids)):
        env, action, won = ids[i], actions[i], False
        agent = agents[env]
        x, y = agent[X] + _DX[agent[DIRECTION]], agent[Y] + _DY[agent[DIRECTION]]
        ahead = _at(grids, env, x, y)
        kind, colour, state = _parts(ahead)
        if action in (_LEFT, _RIGHT):
            agent[DIRECTION] = (agent[DIRECTION] + (3 if action == _LEFT else 1)) % 4
        elif action == _FORWARD and (kind in (EMPTY, FLOOR, GOAL, LAVA) or (kind == DOOR and state == _OPEN)):
            agent[X], agent[Y] = x, y
            won, terminated[i] = kind == GOAL, kind == LAVA
        elif action == _PICK_UP and kind in (KEY, BALL, BOX) and agent[LOAD] == EMPTY:
            agent[LOAD], grids[env, x, y], won = ahead, EMPTY, ahead & WINS != 0
        elif action == _DROP and kind == EMPTY:
            grids[env, x, y], agent[LOAD] = agent[LOAD], EMPTY
        elif action == _TOGGLE and kind == BOX:
            grids[env, x, y] = ahead >> CONTENTS_SHIFT
        elif action == _TOGGLE and kind == DOOR and (state != _LOCKED or _parts(agent[LOAD])[:2] == (KEY, colour)):
            grids[env, x, y] = DOOR | colour << COLOUR_SHIFT | (_CLOSED if state == _OPEN else _OPEN) << STATE_SHIFT
        agent[STEPS] += 1
        truncated[i] = agent[STEPS] >= max_steps
        if won:
            rewards[i], terminated[i] = 1 - 0.9 * (agent[STEPS] / max_steps), True
    return rewards, terminated, truncated


@njit(cache=True)
def look(grids: np.ndarray, agents: np.ndarray, ids: np.ndarray, size: int, see_through: bool) -> np.ndarray:
    """(len(ids), size, size, 3) views. Sight spreads sideways and forward from each clear, seen cell."""
    images = np.zeros((len(ids), size, size, 3), np.uint8)
    cells, middle, whole_row = np.empty(size, np.int64), size // 2, (1 << size) - 1
    for i in range(len(ids)):
        agent = agents[ids[i]]
        dx, dy = _DX[agent[DIRECTION]], _DY[agent[DIRECTION]]
        seen = whole_row if see_through else 1 << middle  # a bit for each cell of the row
        for ahead in range(size):
            clear = 0
            for c in range(size):
                x, y = agent[X] + dx * ahead - dy * (c - middle), agent[Y] + dy * ahead + dx * (c - middle)
                cells[c] = _at(grids, ids[i], x, y)
                kind, _, state = _parts(cells[c])
                clear |= int(see_through | ((kind != WALL) & (state == _OPEN))) << c
            for _ in range(size - 1):
                seen |= ((seen & clear) << 1 | (seen & clear) >> 1) & whole_row
            if ahead == 0:
                cells[middle] = agent[LOAD]
            for c in range(size):
                row = size - 1 - ahead
                images[i, c, row, 0], images[i, c, row, 1], images[i, c, row, 2] = _parts(cells[c] * (seen >> c & 1))
            seen &= clear
            seen = (seen | seen << 1 | seen >> 1) & whole_row
            if not seen:
                break
    return images


@njit(cache=True)
def survey(grids: np.ndarray, agents: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """(len(ids), width, height, 3) whole grids, as FullyObsWrapper shows them."""
    images = np.empty((len(ids), *grids.shape[1:], 3), np.uint8)
    for i in range(len(ids)):
        agent = agents[ids[i]]
        for x, y in np.ndindex(grids.shape[1:]):
            here = x == agent[X] and y == agent[Y]
            cell = AGENT | agent[DIRECTION] << STATE_SHIFT if here else grids[ids[i], x, y]
            images[i, x, y, 0], images[i, x, y, 1], images[i, x, y, 2] = _parts(cell)
    return images
