"""The paper's MiniGrid tasks that the package lacks. `gym.make("dne_toolkit.envs.tasks:ID")` finds them."""

from typing import Any

import gymnasium as gym
import minigrid  # noqa: F401  (registers its own ids)

FAST_EQUIVALENTS: dict[str, tuple[str, dict[str, Any]]] = {}
"""For each task here, the envpool task and the arguments that make it the same."""


def _register(task: str, entry_point: str, kwargs: dict[str, int], like: str, **fast: int) -> None:
    FAST_EQUIVALENTS[task] = like, fast
    if task not in gym.registry:
        gym.register(task, entry_point, kwargs=kwargs)


for rooms, size in [(7, 4), (7, 8), (10, 4), (10, 6), (10, 10), (12, 10)]:
    _register(
        f"MiniGrid-MultiRoom-N{rooms}-S{size}-v0",
        "minigrid.envs:MultiRoomEnv",
        {"minNumRooms": rooms, "maxNumRooms": rooms, "maxRoomSize": size},
        like="MiniGrid-MultiRoom-N6-v0",
        min_num_rooms=rooms,
        max_num_rooms=rooms,
        max_room_size=size,
        max_episode_steps=20 * rooms,
    )

_register(
    "MiniGrid-KeyCorridorS10R4-v0",
    "minigrid.envs:KeyCorridorEnv",
    {"room_size": 10, "num_rows": 4},
    like="MiniGrid-KeyCorridorS6R3-v0",
    room_size=10,
    num_rows=4,
    max_episode_steps=3000,
)
