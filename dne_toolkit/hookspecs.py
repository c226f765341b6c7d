"""The hooks that a plugin may implement. Its package names the module in the entry-point group `dne_toolkit`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from .adapter import EnvAdapter
    from .backend import Backend
    from .learner import Learner

PROJECT = "dne_toolkit"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def dne_backends() -> Iterable[type["Backend"]]:
    """Novelty backends, for `--backend NAME`."""
    return ()


@hookspec
def dne_learners() -> Iterable[type["Learner"]]:
    """Learners, for `--learner NAME`."""
    return ()


@hookspec
def dne_env_adapters() -> Iterable[type["EnvAdapter"]]:
    """Adapters for families of envs."""
    return ()


@hookspec
def dne_event(event: dict[str, Any]) -> None:
    """Called by the supervisor. `event["type"]` is start, progress, evaluation or end."""
