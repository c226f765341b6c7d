"""Registers the paper's MiniGrid tasks that the package lacks."""

import gymnasium as gym

_TASKS = {
    f"MultiRoom-N{rooms}-S{size}": ("MultiRoomEnv", {"minNumRooms": rooms, "maxNumRooms": rooms, "maxRoomSize": size})
    for rooms, size in [(7, 4), (7, 8), (10, 4), (10, 6), (10, 10), (12, 10)]
} | {"KeyCorridorS10R4": ("KeyCorridorEnv", {"room_size": 10, "num_rows": 4})}

for _name, (_class, _kwargs) in _TASKS.items():
    if f"MiniGrid-{_name}-v0" not in gym.registry:
        gym.register(f"MiniGrid-{_name}-v0", f"minigrid.envs:{_class}", kwargs=_kwargs)
