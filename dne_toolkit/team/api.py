"""`train` and `resume`."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

from ..errors import InputError, require
from ..runs.config import flattened, merge, read_file
from ..runs.directory import RunDirectory
from ..runs.metrics import Past, read_past
from ..runs.plan import Env, Plan, make_plan
from ..runs.policy import Policy, quietly
from ..runs.result import Result
from ..settings import INCIDENTAL
from .launcher import Launcher
from .messages import CHECKPOINT
from .process import LocalLauncher
from .roster import Event
from .supervisor import Supervisor

Listener = Callable[[Event], None]
_PLUGINS = ("backend", "episodic", "learner")


def train(
    env: Env | None = None,
    *,
    out: str | os.PathLike | None = None,
    config: str | os.PathLike | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    features: Callable | None = None,
    callback: Any = None,
    on_event: Listener | None = None,
    began: float | None = None,
    **named: Any,
) -> Result:
    """Train a team on `env`, an id or a function that makes an env, and write the run to `out`.

    Every setting is a keyword, as in `backend="icm", steps="1M", reward={"alpha": 0.01}`. They win over
    `config`, a YAML file or a mapping; `settings`, a mapping with dotted keys, wins over them.
    `callback` is an SB3 callback, a function that makes one, or a list; it runs in every agent's process.
    `on_event` gets the run's events in this process. `began` is the `time.monotonic()` that the run's
    clock starts from. Ctrl-C saves the run and then raises KeyboardInterrupt.
    """
    began, listener = time.monotonic() if began is None else began, on_event or (lambda event: None)
    stored = config if isinstance(config, Mapping) else read_file(config) if config else {}
    with quietly(0):
        plan = make_plan(stored, _given(env=env, **named), settings or {}, features=features, callbacks=_all(callback))
        policy = Policy(plan.blueprint)
        with closing(_launcher(plan)) as launcher:
            run = RunDirectory.create(out, plan.settings.model_dump(mode="json"), plan.blueprint.describe())
            with closing(run):
                return Supervisor(plan, policy, run, Past(0, {}), listener, began).run(launcher)


def resume(
    directory: str | os.PathLike,
    *,
    env: Env | None = None,
    settings: Mapping[str, Any] | None = None,
    features: Callable | None = None,
    callback: Any = None,
    on_event: Listener | None = None,
    began: float | None = None,
    **named: Any,
) -> Result:
    """Continue a run from its checkpoints. A finished one goes on only with a larger total of `steps`.

    What a run cannot store must be given again: an env's factory, a plugin's class, `features`, `callback`.
    `target_return`, `device`, `launcher`, `eval` and the team's handling of faults may change.
    """
    began, listener = time.monotonic() if began is None else began, on_event or (lambda event: None)
    with closing(RunDirectory.open(directory).lock()) as run, quietly(0):
        stored, summary = run.settings(), run.read_json("summary.json")
        for section in _PLUGINS:
            if isinstance(named.get(section), type):
                stored[section]["name"] = named.pop(section)
        changes = merge(_given(**named), settings or {})
        for name in flattened(changes):
            if not name.startswith(INCIDENTAL):
                raise InputError(f"{name} cannot change when a run resumes. These can: {', '.join(INCIDENTAL)}")
        ending = summary and summary["stopped_by"]
        if "steps" not in changes and (ending == "steps" or (ending == "target" and "target_return" not in changes)):
            listener({"type": "end", "directory": str(run.path), **summary})
            return Result(run.path, **summary)
        plan = make_plan(stored, _given(env=env), changes, features=features, callbacks=_all(callback))
        if not plan.blueprint.fits_description(run.manifest["policy"]):
            raise InputError("the env's observation or action space is not the one that the run was trained on")
        past = read_past(run.path)
        taken = sum(event["steps"] for event in past.progress.values())
        if not all(run.read_stored(CHECKPOINT, slot, "identity") for slot in past.progress):
            raise InputError(f"the run in {run.path} has lost a checkpoint, so it cannot go on")
        if "steps" in changes and plan.budget * plan.settings.agents <= taken:
            raise InputError(f"steps is the run's total, and it has taken {taken:,} already; give more than that")
        with closing(_launcher(plan)) as launcher:
            run.reopen(plan.settings.model_dump(mode="json"))
            return Supervisor(plan, Policy(plan.blueprint), run, past, listener, began).run(launcher)


def _given(**named: Any) -> dict[str, Any]:
    return {key: value for key, value in named.items() if value is not None}


def _all(callback: Any) -> tuple[Any, ...]:
    return tuple(callback) if isinstance(callback, Sequence) else (callback,) if callback else ()


def _launcher(plan: Plan) -> Launcher:
    if plan.settings.launcher.name == "local":
        return LocalLauncher(plan)
    require("ray", "ray", "the launcher ray")
    from .cluster import RayLauncher

    return RayLauncher(plan)
