"""Rewarding Impact-Driven Exploration (Raileanu and Rocktäschel, 2020)."""

import numpy as np
from torch import Tensor

from dne_toolkit import Backend, Transitions, hookimpl
from dne_toolkit.backend import Arrays, nest, unnest
from dne_toolkit.reward.episodic import EpisodicVisits

from ..icm import Icm


class Ride(Icm):
    """norm(phi(s') - phi(s)) / sqrt(visits to s' in the episode), in ICM's features."""

    name = "ride"
    episodic = True

    def setup(self) -> None:
        super().setup()
        self.visits = EpisodicVisits(self.layout, self.envs)

    def novelty(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> Tensor:
        phi, next_phi = self.embed(obs, next_obs)
        return (next_phi - phi).norm(dim=1)

    def score(self, batch: Transitions) -> np.ndarray:
        return super().score(batch) / np.sqrt(self.visits.count(batch))

    def update(self, batch: Transitions) -> dict[str, float]:
        self.visits.hasher.calibrate(batch.next_obs)
        return super().update(batch)

    def state(self) -> Arrays:
        return nest("net", super().state()) | nest("bins", self.visits.hasher.state())

    def load_state(self, state: Arrays) -> None:
        super().load_state(unnest("net", state))
        self.visits.hasher.load_state(unnest("bins", state))


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [Ride]
