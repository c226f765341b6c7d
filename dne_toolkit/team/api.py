"""`train` and `evaluate`."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym
import torch

from ..errors import InputError
from ..runs.config import merge, read_file
from ..runs.directory import RunDirectory
from ..runs.plan import make_plan, make_source
from ..runs.policy import Policy, load, own_randomness
from ..runs.result import Result
from ..settings import EvalSettings, validate
from .evaluation import FIRST_SEED, Evaluation, play
from .judge import pool_size
from .supervisor import Event, Supervisor

Env = str | Callable[[], gym.Env]


def train(
    env: Env | None = None,
    *,
    out: str | os.PathLike | None = None,
    config: str | os.PathLike | Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    features: Callable | None = None,
    callback: Any = None,
    on_event: Callable[[Event], None] | None = None,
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
    began = time.monotonic() if began is None else began
    stored = config if isinstance(config, Mapping) else read_file(config) if config else {}
    given = {key: value for key, value in ({"env": env} | named).items() if value is not None}
    callbacks = tuple(callback) if isinstance(callback, Sequence) else (callback,) if callback else ()
    with _one_thread(), own_randomness(0):
        plan = make_plan(stored, given, settings or {}, features=features, callbacks=callbacks)
        policy = Policy(plan.blueprint)
        run = RunDirectory.create(out, plan.settings.model_dump(mode="json"), plan.blueprint.describe())
        return Supervisor(plan, policy, run, on_event or (lambda event: None), began).run()


def evaluate(
    directory: str | os.PathLike,
    episodes: int = 200,
    *,
    env: Env | None = None,
    agent: int | None = None,
    seed: int = FIRST_SEED // 2 * 3,
    deterministic: bool | None = None,
) -> Evaluation:
    """Play a run's best policy, or `agent`'s last, on the stock env. `env` replaces the run's own."""
    stored = RunDirectory.open(directory).settings()
    changed = {"episodes": episodes} | ({} if deterministic is None else {"deterministic": deterministic})
    settings = validate(EvalSettings, {**stored.get("eval", {}), **changed}, "eval")
    section = merge(stored, {"env": env} if env else {}).get("env", {})
    if not section.get("id"):
        raise InputError(f"the run in {directory} was trained on an env from a factory; give the env again")
    with _one_thread(), own_randomness(seed):
        policy, source = load(directory, agent), make_source(section)[0]
        if not policy.blueprint.fits(source.observation_space, source.action_space):
            raise InputError("the env's observation or action space is not the one that the policy was trained on")
        size = pool_size(policy, settings.episodes)
        result = Evaluation([], [])
        with closing(source.stock_pool(size, seed)) as pool:
            while (missing := settings.episodes - len(result.returns)) > 0:
                result += play(policy, pool, min(size, missing), settings)
    return result


@contextmanager
def _one_thread() -> Iterator[None]:
    """The cores are the agents'."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
