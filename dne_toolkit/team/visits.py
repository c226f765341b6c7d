"""A bounded sample of where an agent has been, for the report's heatmaps. No learner or backend sees it."""

from typing import Any

import numpy as np

from ..adapter import Pool
from ..backend import Arrays
from ..encoding.layout import Layout

_MAX_POINTS, _MAX_NUMBERS = 1 << 15, 1 << 18
_FIRST_GAP = 4.0


class Visits:
    """Points are the env's positions if it has any, and else `Layout.plotted` columns of the observation."""

    def __init__(self, pool: Pool, layout: Layout, steps: int) -> None:
        self._pool, self._layout, self._steps = pool, layout, steps
        self._columns = list(layout.plotted().values())
        self._rng = np.random.default_rng(0)  # gaps are random, as regular ones could follow the episodes' rhythm
        self._gap, self._wait, self._placed = _FIRST_GAP, 1, False
        self._points: list[np.ndarray] = []
        self._stamps: list[np.ndarray] = []
        self._count = 0

    def watch(self, observations: Any, count: int) -> None:
        self._steps += count
        self._wait -= 1
        if self._wait:
            return
        points = self._pool.positions()
        self._placed = points is not None
        points = self._layout.rows(observations, count)[:, self._columns] if points is None else points
        self._points.append(points.astype(np.float32))
        self._stamps.append(np.full(count, self._steps))
        self._count += count
        if self._count > min(_MAX_POINTS, _MAX_NUMBERS // points.shape[1]):
            state, kept = self.state(), self._rng.random(self._count) < 0.5
            self.load_state(state | {"points": state["points"][kept], "steps": state["steps"][kept]})
            self._gap *= 2
        self._wait = int(self._rng.geometric(1 / self._gap))

    def state(self) -> Arrays:
        if not self._points:
            return {}
        sample = {"points": np.concatenate(self._points), "steps": np.concatenate(self._stamps)}
        return sample | {"gap": np.array(self._gap), "placed": np.array(self._placed)}

    def load_state(self, state: Arrays) -> None:
        if state:
            self._points, self._stamps, self._count = [state["points"]], [state["steps"]], len(state["steps"])
            self._gap, self._placed = float(state["gap"]), bool(state["placed"])
