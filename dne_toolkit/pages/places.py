"""Where the agents have been: their sampled points, in the cells of a two-dimensional grid."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..encoding.layout import Layout, Leaf
from ..errors import InputError, unknown
from .record import Record

_MAX_CELLS, _BINS = 128, 32  # along an axis, for cells that the env names and for real numbers


class Places:
    """`cells[agent]` holds the flat cell of each sampled point, and `times[agent]` its share of the agent's steps."""

    def __init__(self, record: Record, dims: Sequence[int | str] | None = None) -> None:
        samples = {agent: record.run.read_stored("visits", agent) for agent in range(record.agents)}
        samples = {agent: sample for agent, sample in samples.items() if len(sample.get("steps", ()))}
        self.cells: dict[int, np.ndarray] = {}
        self.times = {agent: sample["steps"] / sample["steps"].max() for agent, sample in samples.items()}
        if not samples:
            return
        first = next(iter(samples.values()))
        layout = Layout([Leaf(**leaf) for leaf in record.run.manifest["policy"]["observation"]])
        placed, count = bool(first["placed"]), first["points"].shape[1]
        self.names = [f"position[{i}]" for i in range(count)] if placed else list(layout.plotted())
        columns = [self._column(dim) for dim in dims] if dims else list(range(min(count, 2)))
        self.axes = [self.names[column] for column in columns]
        self.drawing: dict[str, Any] = record.run.read_json("map.json") if placed and columns == [0, 1] else {}
        self.downwards = placed
        """Whether the second axis runs down the page, as a map's does."""
        points = {agent: sample["points"][:, columns].astype(float) for agent, sample in samples.items()}
        points = {agent: np.nan_to_num(np.pad(xy, [(0, 0), (0, 2 - len(columns))])) for agent, xy in points.items()}
        corners = [
            *(cell[:2] for cell in self.drawing.get("cells", ())),
            *np.reshape(self.drawing.get("walls", ()), (-1, 2)),
        ]
        everything = np.concatenate([*points.values(), np.reshape(corners, (-1, 2))]).astype(float)
        self.low, high = everything.min(0), everything.max(0)
        whole = (everything == everything.round()).all(0) | bool(self.drawing) | (self.low == high)
        self.low = np.where(whole, np.floor(self.low), self.low)
        self.step = np.where(whole, np.ceil((high - self.low + 1e-6) / _MAX_CELLS), (high - self.low) / (_BINS - 1e-6))
        self.width, self.height = (((high - self.low) // self.step).astype(int) + 1).tolist()
        for agent, xy in points.items():
            self.cells[agent] = ((xy - self.low) // self.step).astype(int) @ [1, self.width]

    def counts(self, agent: int, start: float = 0.0, end: float = 1.0) -> np.ndarray:
        """(height, width) sampled visits in a share of the run."""
        within = (self.times[agent] > start) & (self.times[agent] <= end)
        return np.bincount(self.cells[agent][within], minlength=self.width * self.height).reshape(self.height, -1)

    def covered(self, agents: Sequence[int], until: float) -> int:
        return len(np.unique(np.concatenate([self.cells[agent][self.times[agent] <= until] for agent in agents])))

    def overlap(self, start: float, end: float) -> float:
        """The share of their time that two agents spent in the same cells, averaged over pairs."""
        shares = [counts / max(counts.sum(), 1) for counts in (self.counts(agent, start, end) for agent in self.cells)]
        return float(np.mean([np.minimum(a, b).sum() for a, b in combinations(shares[:16], 2)]))

    def _column(self, dim: int | str) -> int:
        if dim in self.names:
            return self.names.index(str(dim))
        if not str(dim).isdecimal():
            raise unknown("dimension", dim, self.names)
        if int(dim) >= len(self.names):
            raise InputError(f"the run's visits have the dimensions 0 to {len(self.names) - 1}, not {dim}")
        return int(dim)
