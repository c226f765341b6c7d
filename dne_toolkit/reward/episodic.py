"""Visits to a state within the current episode: the source of the episodic mask."""

import numpy as np

from ..backend import Transitions
from ..encoding.hashing import Hasher
from ..encoding.layout import Layout

MAX_STATES = 20_000  # for each env; an episode that never ends then starts its memory again


class EpisodicVisits:
    def __init__(self, layout: Layout, envs: int) -> None:
        self.hasher = Hasher(layout)
        self._visits: list[dict[int, int]] = [{} for _ in range(envs)]

    def count(self, batch: Transitions) -> np.ndarray:
        """(batch,) visits to `next_obs` in its episode, this one and the episode's start included."""
        firsts = batch.first.tolist()
        starts = iter(self.hasher(batch.obs[batch.first]).tolist() if True in firsts else ())
        counts = []
        for env, first, key in zip(batch.env.tolist(), firsts, self.hasher(batch.next_obs).tolist(), strict=True):
            visits = self._visits[env]
            if first or len(visits) >= MAX_STATES:
                visits = self._visits[env] = {next(starts): 1} if first else {}
            visits[key] = count = visits.get(key, 0) + 1
            counts.append(count)
        return np.array(counts)
