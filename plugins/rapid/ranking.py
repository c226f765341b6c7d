"""The steps of the episodes with the highest scores."""

import numpy as np

from dne_toolkit.backend import Arrays, nest, unnest
from dne_toolkit.encoding.hashing import Hasher
from dne_toolkit.encoding.senses import Senses
from dne_toolkit.learners.episodes import MAX_BYTES, Episode

from ..count.table import CountTable


class Ranking:
    def __init__(self, senses: Senses, capacity: int, local_weight: float, global_weight: float) -> None:
        self._senses, self._weights = senses, (local_weight, global_weight)
        self._capacity = min(capacity, MAX_BYTES // senses.blank(1).seen.nbytes)
        self._hasher, self._counts = Hasher(senses.observed), CountTable()
        self.kept: Arrays = {}

    def score(self, episode: Episode) -> float:
        """return + w_local * the share of distinct states + w_global * mean(1 / sqrt(N)). It counts the visits."""
        keys = self._hasher(episode.rows)
        rarity = self._counts.rarity(keys).mean()  # before the visits, so N includes this episode once
        self._counts.visit(keys)
        return float(episode.rewards.sum() + np.dot(self._weights, (len(np.unique(keys)) / len(keys), rarity)))

    def add(self, episodes: list[Episode]) -> None:
        if not episodes:
            return
        self._hasher.calibrate(np.concatenate([episode.rows for episode in episodes]))
        parts = [self.kept] if self.kept else []
        least = self.kept["scores"].min() if len(self.kept.get("scores", ())) == self._capacity else -np.inf
        for episode in episodes:
            if (score := self.score(episode)) >= least:
                rows = self._senses.replay(episode.rows, episode.actions)
                parts.insert(0, {"rows": rows, "actions": episode.actions, "scores": np.full(len(rows), score)})
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        best = np.argsort(-joined["scores"], kind="stable")[: self._capacity]  # of equals, the newest stay
        self.kept = {name: array[best] for name, array in joined.items()}

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = np.random.randint(len(self.kept["scores"]), size=count)
        return self.kept["rows"][chosen], self.kept["actions"][chosen]

    def state(self) -> Arrays:
        return nest("kept", self.kept) | self._counts.state() | self._hasher.state()

    def load_state(self, state: Arrays) -> None:
        self.kept = unnest("kept", state)
        self._counts.assign(state["keys"], state["counts"])
        self._hasher.load_state(state)
