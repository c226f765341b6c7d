"""Runs what a study still lacks, each cell as a `dne` command on cores of its own."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from ..errors import DneError, InputError
from ..files import write_atomically
from ..runs import defaults
from ..runs.config import to_yaml
from ..runs.metrics import read_events
from ..runs.plan import make_plan
from .study import Cell, Study

_CURVE_POINTS = 16


class _Command(NamedTuple):
    cell: Cell
    cores: int
    arguments: list[str]
    log: Path


def run_study(study: Study, cores: int | None, work: Path, tell: Callable[[str], None]) -> None:
    """Train, then judge. `work` keeps the run directories, so that an interrupted study resumes."""
    budget, stored = min(cores or defaults.cores(), defaults.cores()), study.results()
    missing = [cell for cell in study.cells() if cell.key not in stored]
    tell(f"{len(missing)} of {len(list(study.cells()))} runs to do, on {budget} cores")
    agents: dict[tuple[str, str], int] = {}
    for cell in missing:  # a mistake in the last cell should not wait for the first to finish
        if (cell.task, cell.method) not in agents:
            try:
                agents[cell.task, cell.method] = make_plan(cell.config).settings.agents
            except InputError as error:
                raise InputError(f"{cell.task} with {cell.method}: {error}") from error
    trainings = []
    for cell in (cell for cell in missing if not _trained(work / cell.key)):
        run, count = work / cell.key, agents[cell.task, cell.method]
        write_atomically(run.with_suffix(".yaml"), to_yaml(cell.config | {"agents": count}))
        arguments = ["resume", str(run)]
        if not (run / "metrics.jsonl").exists():
            shutil.rmtree(run, ignore_errors=True)  # what an attempt left that was interrupted as it began
            arguments = ["run", "--config", str(run.with_suffix(".yaml")), "--out", str(run)]
        trainings.append(_Command(cell, min(study.settings.cores or count, budget), arguments, run.with_suffix(".log")))
    failures = []

    def succeeding(commands: list[_Command]) -> Iterator[_Command]:
        for command, status in _schedule(commands, budget):
            if status:
                failures.append(command.log)
                tell(f"{_title(command.cell)} failed; see {command.log}")
            else:
                yield command

    for command in succeeding(trainings):
        tell(f"{_title(command.cell)}: {_outcome(work / command.cell.key)}")
    options = ["--json", "--episodes", str(study.settings.episodes)]
    evaluations = [
        _Command(cell, 1, ["eval", str(work / cell.key), *options, *_learner(cell)], work / f"{cell.key}.eval")
        for cell in missing
        if _trained(work / cell.key)
    ]
    for command in succeeding(evaluations):
        line = next(line for line in reversed(command.log.read_text().splitlines()) if line.startswith('{"return"'))
        study.store(result := _result(command.cell, work / command.cell.key, json.loads(line), study.settings.metrics))
        tell(f"{_title(command.cell)}: return {result['final']['return']:.4g} on fresh seeds")
    if failures:
        raise DneError(f"{len(failures)} runs failed; the first one's output is in {failures[0]}")


def _learner(cell: Cell) -> list[str]:
    name = cell.config.get("learner", {}).get("name", "")
    return ["--learner", name] if ".py" in name else []


def _title(cell: Cell) -> str:
    return f"{cell.task}, {cell.method}, seed {cell.seed}"


def _outcome(run: Path) -> str:
    summary = json.loads((run / "summary.json").read_bytes())
    return "{}solved in {total_steps:,} steps and {wall_seconds} s".format(
        "" if summary["solved"] else "not ", **summary
    )


def _trained(run: Path) -> bool:
    summary = run / "summary.json"
    return summary.exists() and json.loads(summary.read_bytes())["stopped_by"] in ("target", "steps")


def _result(cell: Cell, run: Path, final: dict[str, float], metrics: tuple[str, ...]) -> dict[str, Any]:
    log = list(read_events(run))
    events = [event for event in log if "return" in event.get("metrics", ())]
    curve = [
        [event["total_steps"], round(event["seconds"], 1)]
        + [float(f"{event['metrics'].get(name, 0):.3g}") for name in ("return", *metrics)]
        for event in events[:: -max(len(events) // _CURVE_POINTS, 1)][::-1]
    ]
    summary = json.loads((run / "summary.json").read_bytes())
    final = {name: float(f"{value:.5g}") for name, value in final.items()}
    return {"key": cell.key, "task": cell.task, "method": cell.method, "seed": cell.seed, **summary} | {
        "final": final,
        "agent_returns": [round(value, 3) for value in {e["agent"]: e["metrics"]["return"] for e in events}.values()],
        "curve": curve,  # total steps, seconds, an agent's training return, and the further metrics
        "evaluations": _by_tenth([event for event in log if event["type"] == "evaluation"], summary["total_steps"]),
    }


def _by_tenth(evaluations: list[dict[str, Any]], steps: int) -> list[float | None]:
    """The mean return in each tenth of a run's steps. Unlike the best policy's, it owes nothing to a choice."""
    tenths: list[list[float]] = [[] for _ in range(10)]
    for event in evaluations:
        tenths[min(max(10 * event["policy_steps"] - 1, 0) // steps, 9)].append(event["return"])
    return [float(f"{fmean(returns):.4g}") if returns else None for returns in tenths]


@contextmanager
def _pinned(cores: list[int]) -> Iterator[None]:
    """Processes started meanwhile keep to `cores`, where the system can do that."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [sorted(allowed)[core] for core in cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def _schedule(commands: list[_Command], budget: int) -> Iterator[tuple[_Command, int]]:
    """Each command with its exit status, as it ends."""
    waiting, free = list(commands), list(range(budget))
    running: dict[subprocess.Popen, tuple[_Command, list[int]]] = {}
    try:
        while waiting or running:
            while command := next((command for command in waiting if command.cores <= len(free)), None):
                waiting.remove(command)
                cores, free = free[: command.cores], free[command.cores :]
                with command.log.open("wb") as log, _pinned(cores):
                    words = [sys.executable, "-m", "dne_toolkit", *command.arguments]
                    running[subprocess.Popen(words, stdout=log, stderr=subprocess.STDOUT)] = command, cores
            time.sleep(0.05)
            for process in [process for process in running if process.poll() is not None]:
                command, cores = running.pop(process)
                free += cores
                yield command, process.returncode
    finally:
        for process in running:
            process.terminate()
        for process in running:
            process.wait()
