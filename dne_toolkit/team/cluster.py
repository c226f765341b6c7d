"""The Ray launcher: each agent is an actor."""

import gc
import logging
import math
import os
import pickle
import secrets
import socket
import sys
import sysconfig
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import ray

from ..board.hub import RayBoard
from ..board.protocol import Place
from ..errors import DneError, InputError
from ..runs.plan import Plan
from .agent import Job
from .launcher import pickled

_CONNECT_SECONDS = 10
_NEVER_SHIPPED = ("__main__", "__mp_main__", "dne_toolkit", "dne_toolkit_plugins", "sitecustomize", "usercustomize")


class _Agent:
    def __init__(self) -> None:
        self._stop = threading.Event()

    def run(self, job: bytes, board: Place) -> bool:
        work = pickle.loads(job)
        gc.freeze()  # the collector need not walk all that was imported
        return work.run(board, self._stop)

    def stop(self) -> None:
        self._stop.set()


class _ActorHandle:
    def __init__(self, actor: Any, job: Job, board: Place) -> None:
        self._actor, self._outcome = actor, actor.run.remote(pickled(job), board).future()

    def ending(self) -> str | None:
        if not self._outcome.done():
            return None
        try:
            return "" if self._outcome.result() else "it raised an error"
        except ray.exceptions.RayError as error:
            return f"Ray lost it: {error}"

    def ask_to_stop(self) -> None:
        self._actor.stop.remote()

    def kill(self) -> None:
        ray.kill(self._actor)


class RayLauncher:
    """It uses the caller's connection to Ray if there is one, and leaves that open."""

    def __init__(self, plan: Plan) -> None:
        settings, agents = plan.settings.launcher, plan.settings.agents
        self.cores = max(int(settings.cpus), 1)
        self._needs = {"num_cpus": settings.cpus, "num_gpus": settings.gpus or float(plan.settings.device != "cpu")}
        with ExitStack() as stack:
            if not ray.is_initialized():
                _connect(stack, settings.address, math.ceil(settings.cpus * agents), users_code(plan))
            for kind, each in zip(("CPU", "GPU"), self._needs.values(), strict=True):
                if (present := ray.cluster_resources().get(kind, 0)) < each * agents and not settings.autoscaling:
                    raise InputError(
                        f"{agents} agents need {each * agents:g} {kind}s, but the Ray cluster has {present:g}. "
                        f"Lower agents or launcher.{kind.lower()}s, or set launcher.autoscaling=true if it can grow"
                    )
            self.board: Place = RayBoard(agents)
            stack.callback(self.board.close)
            self._stack = stack.pop_all()

    def start(self, job: Job) -> _ActorHandle:
        return _ActorHandle(ray.remote(_Agent).options(max_concurrency=2, **self._needs).remote(), job, self.board)

    def close(self) -> None:
        self._stack.close()


def _connect(stack: ExitStack, address: str | None, cpus: int, code: list[str]) -> None:
    options: dict[str, Any] = {"address": address, "runtime_env": {"py_modules": code} if code else None}
    variables = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address is None:
        options |= {"address": "local", "num_cpus": cpus, "include_dashboard": False}
        # Ray turns a given loopback address into the public one. Its single-machine mode is what keeps to loopback.
        stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        # Ray runs the code of whoever connects, and other users of this machine can reach its loopback ports.
        variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    stack.enter_context(mock.patch.dict(os.environ, variables))
    stack.callback(ray.shutdown)
    try:
        if address and (place := urlsplit(address if "//" in address else f"//{address}")).port:
            # Ray itself would go on trying for minutes.
            socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
        ray.init(logging_level=logging.ERROR, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise DneError(f"cannot {f'reach Ray at {address}' if address else 'start Ray'}: {error}") from error


def users_code(plan: Plan) -> list[str]:
    """The loaded modules and packages that are not installed, and those of the plugins in use."""
    choices = (plan.backend, plan.episodic, plan.blueprint.learner)
    classes = [type(plan.blueprint.adapter), *(choice.cls for choice in choices if choice)]
    plugins = {cls.__module__.partition(".")[0] for cls in classes}
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib")]
    paths = []
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__")
        if "." in name or name in _NEVER_SHIPPED or not spec or spec.name != name:
            continue
        path = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
        foreign = {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, installed))
        if path.stem == name and (path.is_dir() or path.suffix == ".py") and (name in plugins or not foreign):
            paths.append(str(path))
    return paths
