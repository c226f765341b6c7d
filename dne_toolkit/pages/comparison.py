"""Several runs, grouped by task and method, as a page and as CSV."""

import csv
import io
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from ..errors import InputError
from ..files import write_atomically
from ..runs.config import flattened
from ..settings import INCIDENTAL
from .charts import Line, chart, colour, short
from .page import grid, page_path, table, write_page
from .record import Curve, Record

_NOT_A_METHOD = (*INCIDENTAL, "seed", "env.", "track_states", "reward.best_return")
_NAMING = ("preset", "learner.name", "backend.name", "episodic.name", "agents")
_POINTS = 100
_AXES = {"steps": "steps of all agents", "seconds": "seconds"}
_NOTE = (
    '<p class="note">A curve is the mean over runs of the leading agent\'s training return, with a 95% Student '
    "interval. A run that has ended keeps its last value. Medians count an unsolved run as endless.</p>"
)


def compare(*directories: str | os.PathLike, out: str | os.PathLike = "comparison.html") -> list[Path]:
    """Write a page to `out`, and beside it a CSV of the runs and one of the curves. Returns the three paths.

    A directory that holds runs stands for all of them.
    """
    page = page_path(out)
    records = [Record(path) for path in dict.fromkeys(run for given in directories for run in _runs(Path(given)))]
    if not records:
        raise InputError("give at least one run to compare")
    sections = []
    runs: list[Sequence[Any]] = [
        (
            "task",
            "method",
            "run",
            "seed",
            "solved",
            "steps_to_target",
            "seconds_to_target",
            "best_return",
            "total_steps",
        )
    ]
    curves: list[Sequence[Any]] = [("task", "method", "axis", "x", "mean", "low", "high", "runs")]
    for task, in_task in _grouped(records, _task).items():
        methods, charts = _grouped(in_task, _method), []
        for axis, label in _AXES.items():
            lines = [line for i, item in enumerate(methods.items()) if (line := _line(*item, colour(i), axis))]
            charts += [chart("Return", label, lines)] if lines else []
            for line in lines:
                points = np.stack([line.x, line.y, *(line.band or ())], 1).tolist()
                curves += [(task, line.name, axis, *[*point, "", ""][:4], len(methods[line.name])) for point in points]
        header = ("Method", "Runs", "Solved", "Steps to the target", "Seconds to the target", "Best return")
        sections.append((task, table(header, [list(_summary(*item)) for item in methods.items()]) + grid(charts)))
        runs += [(task, method, *_facts(record)) for method, group in methods.items() for record in group]
    write_page(page, f"{len(records)} runs compared", [*sections, ("", _NOTE)])
    tables = page.with_suffix(".csv"), page.with_name(f"{page.stem}-curves.csv")
    for path, rows in zip(tables, (runs, curves), strict=True):
        _write_csv(path, rows)
    return [page, *tables]


def _runs(given: Path) -> list[Path]:
    path = given.expanduser().resolve()
    inside = [] if (path / "run.json").exists() else sorted(path.glob("*/run.json"))
    return [manifest.parent for manifest in inside] or [path]


def _task(record: Record) -> tuple[dict[str, Any], dict[str, Any]]:
    return {"": record.env}, flattened({"env": record.settings["env"] | {"id": None, "fast": None}})


def _method(record: Record) -> tuple[dict[str, Any], dict[str, Any]]:
    settings = {key: value for key, value in flattened(record.settings).items() if not key.startswith(_NOT_A_METHOD)}
    named = {key.removesuffix(".name"): settings.get(key) for key in _NAMING}
    return {key: value for key, value in named.items() if value not in (None, "none") or key == "backend"}, settings


def _grouped(records: list[Record], describe: Any) -> dict[str, list[Record]]:
    """`describe` gives what names a group, and further settings, of which the name shows those that differ."""
    kinds: dict[str, list[tuple[dict[str, Any], Record]]] = defaultdict(list)
    for record in records:
        named, settings = describe(record)
        kinds[", ".join(f"{key} {value}".strip() for key, value in named.items())].append((settings, record))
    groups = defaultdict(list)
    for name, members in kinds.items():
        keys = dict.fromkeys(key for settings, _ in members for key in settings)
        varied = [key for key in keys if len({json.dumps(settings.get(key)) for settings, _ in members}) > 1]
        for settings, record in members:
            groups[", ".join([name, *(f"{key}={settings.get(key)}" for key in varied)])].append(record)
    return dict(sorted(groups.items()))


def _line(name: str, records: list[Record], shade: str, axis: str) -> Line | None:
    runs: list[list[Curve]] = [
        list(record.curves["return"].values()) for record in records if "return" in record.curves
    ]
    if not runs:
        return None
    places = [getattr(curve, axis) for run in runs for curve in run]
    x = np.linspace(min(place[0] for place in places), max(place[-1] for place in places), _POINTS)
    values = np.array([np.max([np.interp(x, getattr(c, axis), c.values) for c in run], 0) for run in runs])
    mean = values.mean(0)
    if len(runs) < 2:
        return Line(name, shade, x, mean)
    reach = stats.t.ppf(0.975, len(runs) - 1) * values.std(0, ddof=1) / np.sqrt(len(runs))
    return Line(name, shade, x, mean, (mean - reach, mean + reach))


def _facts(record: Record) -> tuple[Any, ...]:
    summary, solved = record.summary, bool(record.summary.get("solved"))
    reached = record.solved_at if solved else (None, None)
    return record.name, record.settings["seed"], solved, *reached, summary.get("best_return"), record.total_steps


def _summary(name: str, records: list[Record]) -> Iterator[object]:
    _, _, solved, *columns, _ = zip(*map(_facts, records), strict=True)
    yield from (name, len(records), sum(solved))
    for column, missing in zip(columns, (np.inf, np.inf, -np.inf), strict=True):
        known, middle = [v for v in column if v is not None], np.median([missing if v is None else v for v in column])
        spread = f" ({short(min(known))} to {short(max(known))})" if len(known) > 1 else ""
        yield (short(float(middle)) if np.isfinite(middle) else "-") + spread


def _write_csv(path: Path, rows: list[Sequence[Any]]) -> None:
    def as_text(cell: Any) -> Any:  # a spreadsheet would take it for a formula
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    text = io.StringIO()
    csv.writer(text).writerows(map(as_text, row) for row in rows)
    write_atomically(path, text.getvalue().encode(errors="replace"))
