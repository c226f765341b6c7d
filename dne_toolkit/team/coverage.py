"""Which states each agent has reached. It only measures: no learner or backend sees these."""

from collections import Counter
from contextlib import closing
from itertools import combinations
from typing import Any

import numpy as np

from ..adapter import Pool
from ..backend import Arrays
from ..board.protocol import Seat
from ..encoding.hashing import Hasher, random_keys
from ..envs.source import EnvSource
from ..reward.view import View

_TOPIC = "coverage"
_CALIBRATION_STEPS = 512


def _as_arrays(visits: Counter[int]) -> Arrays:
    return {"keys": np.fromiter(visits, np.uint64), "visits": np.fromiter(visits.values(), np.int64)}


def _as_counts(arrays: Arrays) -> dict[int, int]:
    return dict(zip(arrays["keys"].tolist(), arrays["visits"].tolist(), strict=True))


class Tracker:
    """An agent's side. A state is the env's position if it has one, and else what novelty sees, in bins."""

    def __init__(self, seat: Seat, source: EnvSource, pool: Pool, view: View) -> None:
        self._seat, self._pool, self._view, self._hasher = seat, pool, view, Hasher(view.layout)
        self._visits: Counter[int] = Counter()
        self._new: Counter[int] = Counter()
        if self._hasher.binned:
            self._hasher.calibrate(self._random_walk(source))

    def watch(self, observations: Any, count: int) -> None:
        positions = self._pool.positions()
        if positions is None:
            keys = self._hasher(self._view.batch(observations, count))
        else:
            keys = np.floor(positions).astype(np.int64).view(np.uint64) @ random_keys(positions.shape[1])
        self._new.update(keys.tolist())

    def exchange(self) -> None:
        self._visits.update(self._new)
        self._seat.publish(_TOPIC, self.state, _as_arrays(self._new))
        self._new.clear()

    def state(self) -> Arrays:
        return _as_arrays(self._visits)

    def load_state(self, state: Arrays) -> None:
        self._visits = Counter(_as_counts(state))

    def _random_walk(self, source: EnvSource) -> np.ndarray:
        """The same walk in every agent, so that their bins are the same."""
        source.action_space.seed(0)
        one, rows, done = np.array([0]), [], True
        with closing(source.stock_pool(1, 0)) as pool:
            for _ in range(_CALIBRATION_STEPS):
                if done:
                    pool.reset(one)
                observations, _, terminated, truncated = pool.step(np.array([source.action_space.sample()]), one)
                rows.append(self._view.batch(observations, 1))
                done = terminated[0] or truncated[0]
        return np.concatenate(rows)


def overlap(a: Counter[int], b: Counter[int]) -> float:
    """The share of their time that two agents spent in the same states: the sum of min(p_a, p_b)."""
    total_a, total_b = a.total(), b.total()
    return sum(min(a[key] / total_a, b[key] / total_b) for key in a.keys() & b.keys())


class Coverage:
    """The supervisor's side."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._visits: list[Counter[int]] = [Counter() for _ in range(seat.agents)]
        self._team: set[int] = set()

    def metrics(self, slot: int) -> dict[str, int]:
        for update in self._seat.read(_TOPIC, slot):
            if update.whole:
                self._visits[slot].clear()
            visits = _as_counts(update.arrays)
            self._visits[slot].update(visits)
            self._team.update(visits)
        return {"coverage/agent": len(self._visits[slot]), "coverage/team": len(self._team)}

    def summary(self) -> dict[str, Any]:
        agents = [self.metrics(slot)["coverage/agent"] for slot in range(self._seat.agents)]
        overlaps = [overlap(a, b) for a, b in combinations(self._visits, 2)]
        return {
            "team": len(self._team),
            "agents": agents,
            "overlap": round(float(np.mean(overlaps)), 4) if overlaps else None,
        }
