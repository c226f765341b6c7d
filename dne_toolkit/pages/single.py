"""The report of one run."""

import os
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import numpy as np

from ..errors import InputError, last_line
from ..runs.config import flattened
from ..runs.result import ENDINGS
from .charts import TEAM, Line, chart, colour
from .diagnosis import diagnose
from .heatmaps import heatmaps
from .page import grid, page_path, table, write_page
from .places import Places
from .record import Record

_STEPS = "steps of all agents"
_BONUS = {
    "bonus/size": "Mean size of a step's bonus",
    "bonus/weight": "Weight after decay",
    "bonus/share": "Share of the whole reward",
    "bonus/score": "Raw novelty score",
}


def report(
    directory: str | os.PathLike, out: str | os.PathLike | None = None, dims: Sequence[int | str] | None = None
) -> Path:
    """Write the page, by default to report.html in the run. `dims` are the heatmaps' two axes, by number or name."""
    record = Record(directory)
    path = page_path(out or record.run.path / "report.html")
    if dims is not None and len(dims) != 2:
        raise InputError(f"a heatmap has two dimensions, got {dims!r}")
    try:
        sections = list(_sections(record, Places(record, dims)))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"the run in {directory} is damaged: {error!r}") from error
    write_page(path, f"{record.name}: {record.env}", sections)
    return path


def _sections(record: Record, places: Places) -> Iterator[tuple[str, str]]:
    def lines(metric: str, axis: str = "steps") -> list[Line]:
        curves = record.curves.get(metric, {}).items()
        return [Line(f"agent {agent}", colour(agent), getattr(curve, axis), curve.values) for agent, curve in curves]

    def returns(axis: str, label: str) -> str:
        judged = [line._replace(name="evaluation", colour=TEAM, dots=True) for line in lines("evaluation", axis)]
        return chart("Return", label, drawn) if (drawn := lines("return", axis) + judged) else ""

    def group(*prefixes: str) -> str:
        return grid(chart(name, _STEPS, lines(name)) for name in sorted(record.curves) if name.startswith(prefixes))

    findings = "".join(
        f'<div class="finding"><b>{escape(title)}</b><p>{escape(evidence)}</p><p>{escape(remedy)}</p></div>'
        for title, evidence, remedy in diagnose(record, places)
    )
    yield "", f"<p>{escape(_outcome(record))}</p>{findings}"
    yield "Return", grid([returns("steps", _STEPS), returns("seconds", "seconds")])
    yield "Where the agents went", heatmaps(places, record.total_steps) if places.cells else ""
    exact = lines("coverage/agent") + [line._replace(name="team", colour=TEAM) for line in lines("coverage/team")[:1]]
    counted = [chart("Distinct states", _STEPS, exact)] if exact else []
    yield "Coverage", grid([*counted, *_sampled_coverage(places, record.total_steps)])
    yield "The bonus", grid(chart(title, _STEPS, lines(name)) for name, title in _BONUS.items() if lines(name))
    yield "The backends", group("backend/", "episodic/")
    yield "The learner", group("train/", "teacher/")
    faults = [(f"{e['seconds']:.0f}", e["agent"], last_line(e["cause"])) for e in record.faults]
    yield "Faults", table(("Second", "Agent", "Cause"), faults)
    yield "Settings", table(("Setting", "Value"), list(flattened(record.settings).items()))


def _outcome(record: Record) -> str:
    summary = record.summary
    text = f"{ENDINGS.get(summary.get('stopped_by', ''), 'Not finished')} after {record.total_steps:,} steps"
    best = summary.get("best_return")
    return f"{text} and {record.seconds:,.0f} s." + ("" if best is None else f" The best policy returns {best:.4g}.")


def _sampled_coverage(places: Places, total_steps: int) -> Iterator[str]:
    if not (agents := list(places.cells)):
        return
    shares = np.linspace(0, 1, 21)
    groups = [(f"agent {agent}", colour(agent), [agent]) for agent in agents[:8]]
    groups += [("team", TEAM, agents)] * (len(agents) > 1)
    lines = [
        Line(name, shade, shares * total_steps, np.array([places.covered(members, share) for share in shares]))
        for name, shade, members in groups
    ]
    yield chart("Heatmap cells reached, in the sample", _STEPS, lines)
    if len(agents) > 1:
        overlaps = np.array([places.overlap(end - 0.2, end) for end in shares[4::4]])
        line = Line("mean over pairs of agents", TEAM, shares[4::4] * total_steps, overlaps)
        yield chart("Overlap: the share of time in the same cells", _STEPS, [line])
