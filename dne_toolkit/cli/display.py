"""A run's progress: a live table on a terminal, plain lines anywhere else."""

import math
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.table import Table

from ..errors import last_line
from ..runs.result import ENDINGS

Event = dict[str, Any]
_PLAIN_SECONDS = 5
_COLUMNS = ("agent", "steps", "return", "bonus weight", "steps/s")


def _number(value: float | None, form: str = ".4g") -> str:
    return "-" if value is None else format(value, form)


def _cells(event: Event) -> list[str]:
    metric = event["metrics"].get
    return [
        str(event["agent"]),
        f"{event['steps']:,}",
        _number(metric("return")),
        _number(metric("bonus/weight"), ".3g"),
        _number(metric("steps_per_second"), ",.0f"),
    ]


def _coverage(coverage: dict[str, Any] | None) -> str:
    if coverage is None:
        return ""
    agents = ", ".join(f"{count:,}" for count in coverage["agents"])
    return f"The team reached {coverage['team']:,} states; its agents reached {agents}.\n"


def _line(event: Event) -> str:
    if event["type"] == "start":
        settings = event["settings"]
        backends = [settings[key]["name"] for key in ("backend", "episodic") if settings[key]["name"] != "none"]
        target = settings["target_return"]
        return (
            f"{settings['env']['id']}: {settings['agents']} x {settings['learner']['name']}, "
            f"backend {' with '.join(backends) or 'none'}, up to {settings['steps']:,} steps"
            + ("" if target is None else f", target return {target:g}")
        )
    if event["type"] == "end":
        advice = "Play it with: dne eval" if event["stopped_by"] in ("target", "steps") else "Go on with: dne resume"
        return (
            f"{ENDINGS[event['stopped_by']]}: best return {_number(event['best_return'])} after "
            f"{event['total_steps']:,} steps and {event['wall_seconds']:.1f} s.\n"
            f"{_coverage(event['coverage'])}{advice} {shlex.quote(event['directory'])}"
        )
    if event["type"] == "evaluation":
        text = f"evaluation of agent {event['agent']}: return {event['return']:.4g} over {event['episodes']} episodes"
    elif event["type"] == "fault":
        remedy = "restarting it" if event["restarted"] else "giving it up"
        text = f"agent {event['agent']} failed, {remedy}: {last_line(event['cause'])}"
    else:
        text = "  ".join(f"{column} {cell}" for column, cell in zip(_COLUMNS, _cells(event), strict=True))
    return f"{event['seconds']:6.1f}s  {text}"


@contextmanager
def display() -> Iterator[Callable[[Event], None]]:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    # No refresh thread: the supervisor can fork its agents only while it has none.
    live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
    latest: dict[int, Event] = {}
    printed: dict[int, float] = {}

    def show(event: Event) -> None:
        if event["type"] == "end":
            live.stop()
        if event["type"] != "progress":
            console.print(_line(event))
        elif console.is_interactive:
            latest[event["agent"]] = event
            table = Table(box=None)
            for column in _COLUMNS:
                table.add_column(column, justify="right")
            for agent in sorted(latest):
                table.add_row(*_cells(latest[agent]))
            live.start()
            live.update(table, refresh=True)
        elif event["seconds"] - printed.get(event["agent"], -math.inf) >= _PLAIN_SECONDS:
            printed[event["agent"]] = event["seconds"]
            console.print(_line(event))

    try:
        yield show
    finally:
        live.stop()
