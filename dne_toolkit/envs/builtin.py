"""Registers the built-in env adapters."""

from ..adapter import EnvAdapter
from ..hookspecs import hookimpl
from .minigrid import MiniGrid
from .pixels import Atari, Doom
from .robotics import MuJoCo, Robotics


@hookimpl
def dne_env_adapters() -> list[type[EnvAdapter]]:
    return [MiniGrid, Doom, Atari, MuJoCo, Robotics]
