"""MuJoCo, and Gymnasium-Robotics' goal envs."""

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from ..adapter import EnvAdapter
from ..errors import require

_FAMILIES = ("pointmaze", "antmaze", "fetch", "hand", "adroit", "franka")


class MuJoCo(EnvAdapter):
    name = "mujoco"

    def check(self, spec: EnvSpec) -> None:
        if str(spec.entry_point).startswith("gymnasium.envs.mujoco"):
            require("mujoco", "mujoco", spec.id)


class Robotics(EnvAdapter):
    name, package = "robotics", "gymnasium_robotics"
    marker = "compute_reward"

    def register(self, env_id: str) -> None:
        if env_id.lower().startswith(_FAMILIES):
            require("gymnasium_robotics", "robotics", env_id)

    def novelty_keys(self, space: gym.Space) -> tuple[str, ...] | None:
        # A new desired goal is drawn at every reset, and would make every state look new.
        return ("achieved_goal",) if isinstance(space, gym.spaces.Dict) and "achieved_goal" in space.spaces else None
