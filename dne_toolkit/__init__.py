"""Divide-and-Explore: plugin-based exploration for sparse-reward reinforcement learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .envs import tasks as tasks

if TYPE_CHECKING:
    from .adapter import EnvAdapter as EnvAdapter
    from .backend import Backend as Backend
    from .backend import Transitions as Transitions
    from .board.shared import Board as Board
    from .errors import DneError as DneError
    from .hookspecs import hookimpl as hookimpl
    from .learner import Learner as Learner
    from .learners.builtin import PpoLearner as PpoLearner
    from .learners.ppo import FastPPO as FastPPO
    from .neural import NeuralBackend as NeuralBackend
    from .pages.comparison import compare as compare
    from .pages.single import report as report
    from .runs.policy import load as load
    from .sunrise.rainbow import SunriseRainbow as SunriseRainbow
    from .sunrise.sac import SunriseSAC as SunriseSAC
    from .team.api import resume as resume
    from .team.api import train as train
    from .team.playback import evaluate as evaluate
    from .wrappers.replay import rescoring as rescoring
    from .wrappers.sb3 import VecDivideAndExplore as VecDivideAndExplore
    from .wrappers.single import DivideAndExplore as DivideAndExplore
    from .wrappers.vector import VectorDivideAndExplore as VectorDivideAndExplore

# Imported on first use, so that `dne --help` does not wait for torch.
_HOMES = {
    "Backend": "backend",
    "Board": "board.shared",
    "DivideAndExplore": "wrappers.single",
    "DneError": "errors",
    "EnvAdapter": "adapter",
    "FastPPO": "learners.ppo",
    "Learner": "learner",
    "NeuralBackend": "neural",
    "PpoLearner": "learners.builtin",
    "SunriseRainbow": "sunrise.rainbow",
    "SunriseSAC": "sunrise.sac",
    "Transitions": "backend",
    "VecDivideAndExplore": "wrappers.sb3",
    "VectorDivideAndExplore": "wrappers.vector",
    "compare": "pages.comparison",
    "evaluate": "team.playback",
    "hookimpl": "hookspecs",
    "load": "runs.policy",
    "report": "pages.single",
    "rescoring": "wrappers.replay",
    "resume": "team.api",
    "train": "team.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
