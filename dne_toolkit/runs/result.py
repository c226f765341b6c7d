"""The outcome of a run."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

ENDINGS = {"target": "Solved", "steps": "Used up its steps", "interrupt": "Interrupted", "failure": "Failed"}


@dataclass(frozen=True)
class Result:
    """What summary.json holds, and where."""

    directory: Path
    solved: bool
    stopped_by: str
    """target, steps, interrupt or failure"""
    total_steps: int
    wall_seconds: float
    steps_per_second: float
    best_agent: int | None
    best_return: float | None
    """None if the run was stopped before any episode ended."""
    best_steps: int | None
    """The team's steps when the best policy was taken. In a solved run, the steps to the target."""
    coverage: dict[str, Any] | None
    """With `track_states`: the states reached by the `team` and by each of the `agents`, and their `overlap`."""

    def summary(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "directory"}
