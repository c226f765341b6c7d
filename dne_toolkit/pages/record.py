"""A run's directory, read into curves."""

import os
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..runs.directory import RunDirectory
from ..runs.metrics import read_events


class Curve(NamedTuple):
    steps: np.ndarray
    """The team's total."""
    seconds: np.ndarray
    values: np.ndarray

    def late(self) -> float:
        """The median of the last quarter."""
        return float(np.median(self.values[len(self.values) * 3 // 4 :]))


class Record:
    def __init__(self, directory: str | os.PathLike) -> None:
        self.run = RunDirectory.open(directory)
        self.settings, self.summary = self.run.settings(), self.run.read_json("summary.json")
        self.name = self.run.path.resolve().name
        self.faults: list[dict[str, Any]] = []
        self.total_steps, self.seconds = 0, 0.0
        self.solved_at: tuple[int | None, float | None] = None, None
        """The steps and seconds to the first confirmation of the target."""
        points: dict[str, dict[int, list[tuple]]] = defaultdict(lambda: defaultdict(list))
        try:
            self.env, self.agents = self.settings["env"]["id"] or "an env from a factory", int(self.settings["agents"])
            for event in read_events(self.run.path):
                self.total_steps, self.seconds = event["total_steps"], event["seconds"]
                if event["type"] == "fault":
                    self.faults.append(event)
                if event.get("solved") and self.solved_at[0] is None:
                    self.solved_at = event["policy_steps"], self.seconds
                evaluated = {"evaluation": event["return"]} if event["type"] == "evaluation" else {}
                for name, value in event.get("metrics", evaluated).items():
                    points[name][0 if evaluated else event["agent"]].append((self.total_steps, self.seconds, value))
            self.curves = {
                name: {agent: Curve(*np.array(rows, float).T) for agent, rows in sorted(agents.items())}
                for name, agents in points.items()
            }
            """Each metric of each agent."""
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"the run in {directory} is damaged: {error!r}") from error

    def late(self, metric: str) -> list[float]:
        """Each agent's recent value."""
        return [curve.late() for curve in self.curves.get(metric, {}).values()]
