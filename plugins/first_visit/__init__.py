"""Visits within the episode, and nothing else: the controls for every other backend."""

import numpy as np

from dne_toolkit import Backend, Transitions, hookimpl
from dne_toolkit.backend import Arrays
from dne_toolkit.reward.episodic import EpisodicVisits


class FirstVisit(Backend):
    """1 on an episode's first visit to an observation, and 0 after that."""

    name = "first-visit"
    episodic = True

    def setup(self) -> None:
        self._visits = EpisodicVisits(self.layout, self.envs)

    def score(self, batch: Transitions) -> np.ndarray:
        return (self._visits.count(batch) == 1).astype(float)

    def update(self, batch: Transitions) -> None:
        self._visits.hasher.calibrate(batch.next_obs)

    def state(self) -> Arrays:
        return self._visits.hasher.state()

    def load_state(self, state: Arrays) -> None:
        self._visits.hasher.load_state(state)


class EpisodeCount(FirstVisit):
    """1 / sqrt(the episode's visits to the observation)."""

    name = "episode-count"

    def score(self, batch: Transitions) -> np.ndarray:
        return self._visits.count(batch) ** -0.5


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [FirstVisit, EpisodeCount]
