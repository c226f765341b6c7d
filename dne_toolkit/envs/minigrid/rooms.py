"""MultiRoom's search for a chain of rooms, compiled. In Python a chain of 12 takes a tenth of a second."""

from typing import Any

import numpy as np
from minigrid.envs.multiroom import MultiRoom
from numba import njit


@njit(cache=True)
def _chain(seed: int, count: int, largest: int, width: int, height: int) -> np.ndarray:
    """(count, 3, 2): each room's corner, size and entry door, drawn as MultiRoomEnv draws them."""
    np.random.seed(seed)  # numba's own stream, not NumPy's
    draw = np.random.randint
    rooms, placed, tries, entry_wall = np.zeros((count, 3, 2), np.int64), 0, 0, 2
    while placed < count:
        room = rooms[placed]
        corner, size, door = room[0], room[1], room[2]
        size[0], size[1] = draw(4, largest + 1), draw(4, largest + 1)
        if placed == 0:
            corner[0], corner[1], wall = draw(0, width - 2), draw(0, width - 2), 2
        else:
            wall = (entry_wall + draw(1, 4) + 2) % 4  # walls count right, bottom, left, top
            across, along, last = wall % 2, 1 - wall % 2, rooms[placed - 1]
            door[across] = last[0, across] + (last[1, across] - 1) * (wall >= 2)
            door[along] = last[0, along] + draw(1, last[1, along] - 1)
            corner[across] = door[across] - (size[across] - 1) * (wall < 2)
            corner[along] = draw(door[along] - size[along] + 2, door[along])
        fits = corner[0] >= 0 and corner[1] >= 0 and corner[0] + size[0] <= width and corner[1] + size[1] < height
        for other in rooms[: max(placed - 1, 0)]:
            apart = False
            for axis in range(2):
                apart |= corner[axis] + size[axis] < other[0, axis] or other[0, axis] + other[1, axis] <= corner[axis]
            fits &= apart
        if fits:
            placed, tries, entry_wall = placed + 1, 0, wall
        elif (tries := tries + 1) == 8:
            placed = tries = 0
    return rooms


def speed_up(env: Any) -> None:
    """Make this MultiRoomEnv take its rooms from the compiled search. It still builds the grid itself."""

    def place(count: int, roomList: list, maxSz: int, **_: Any) -> None:
        chain = _chain(env.np_random.integers(2**32), int(count), maxSz, env.width, env.height)
        roomList += [MultiRoom(tuple(corner), tuple(size), tuple(door), None) for corner, size, door in chain.tolist()]

    env._placeRoom = place
