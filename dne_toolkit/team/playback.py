"""Playing a stored run: `evaluate`."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..runs.config import flattened, merge
from ..runs.directory import RunDirectory
from ..runs.plan import Env, make_source
from ..runs.policy import load, quietly
from ..settings import EnvSettings, EvalSettings, validate
from .evaluation import FIRST_SEED, Evaluation, play, pool_size
from .video import record

_SEED = FIRST_SEED // 2 * 3


def evaluate(
    directory: str | os.PathLike,
    episodes: int = 200,
    *,
    env: Env | None = None,
    agent: int | None = None,
    seed: int = _SEED,
    deterministic: bool | None = None,
    learner: Any = None,
    video: str | os.PathLike | None = None,
) -> Evaluation:
    """Play a run's best policy, or `agent`'s last, on the stock env. `env` replaces the run's own.

    `video` is an .mp4, .webm or .gif file to which the first episodes are recorded.
    """
    run = RunDirectory.open(directory)
    stored = run.settings()
    changed = {"episodes": episodes} | ({} if deterministic is None else {"deterministic": deterministic})
    settings = validate(EvalSettings, {**stored.get("eval", {}), **changed}, "eval")
    _refuse_own_code(run.path, validate(EnvSettings, stored.get("env", {}) | ({"id": None} if env else {}), "env"))
    section = merge(stored, {"env": env} if env else {}).get("env", {})
    if not section.get("id"):
        raise InputError(f"the run in {directory} was trained on an env from a factory; give the env again")
    with quietly(seed):
        policy, source = load(directory, agent, learner=learner), make_source(section)[0]
        if not policy.blueprint.fits(source.observation_space, source.action_space):
            raise InputError("the env's observation or action space is not the one that the policy was trained on")
        if video is not None:
            with quietly(seed):
                record(policy, source, Path(video).expanduser(), settings, seed)
        size = pool_size(policy, settings.episodes)
        with closing(source.stock_pool(size, seed)) as pool:
            return play(policy, pool, size, settings.episodes, settings)


def _refuse_own_code(directory: Path, env: EnvSettings) -> None:
    """A downloaded run must not point its env at files of its own, as a module or as a program to start."""
    for arguments in (env.kwargs, *(wrapper.kwargs for wrapper in env.wrappers)):
        for key, value in flattened(arguments).items():
            path = isinstance(value, str) and os.path.isfile(value) and Path(value).resolve()
            if path and path.is_relative_to(directory.resolve()):
                raise InputError(f"the run gives its env {key}={value!r}, which may be code that came with it")
    for name in filter(None, [env.id, *(wrapper.name for wrapper in env.wrappers)]):
        parts = name.rpartition(":")[0].split(".")
        roots = [Path(entry) for entry in sys.path] if ":" in name else []
        places = [root.joinpath(*parts[:end]) for root in roots for end in range(1, len(parts) + 1)]
        inside = [place for place in places if place.resolve().is_relative_to(directory.resolve())]
        if "__main__" in parts or any(any(place.parent.glob(f"{place.name}.*")) or place.is_dir() for place in inside):
            raise InputError(f"the run names {name!r}, which would execute code that came with it; give the env")
