"""RAPID (Zha et al., 2021): rank whole episodes by how well they explored, and clone the best."""

from typing import Any

import numpy as np
from pydantic import Field

from dne_toolkit import FastPPO, Learner, PpoLearner, hookimpl
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.encoding.senses import Senses
from dne_toolkit.learners.episodes import Episodes
from dne_toolkit.nets.adam import FusedAdam
from dne_toolkit.settings import Count

from .ranking import Ranking

_MAX_BATCHES = 64  # for each rollout, or short episodes would leave no time for anything else


class RapidPPO(FastPPO):
    def __init__(self, *args: Any, senses: Any = None, settings: Any = None, **kwargs: Any) -> None:
        self.senses, self.settings = senses, settings
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        s = self.settings
        self.ranking = Ranking(self.senses, s.ranked_steps, s.local_weight, s.global_weight)
        self.cloner = FusedAdam(self.policy.parameters(), s.clone_rate)
        self._episodes, self._ended = Episodes(self.n_envs, self.senses.observed.size), 0

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return [*super()._get_torch_save_params()[0], "cloner"], []

    def shape_rewards(self, dones: np.ndarray) -> None:
        buffer = self.rollout_buffer
        episodes = self._episodes.finished(buffer.observations, buffer.actions, buffer.rewards, dones, dones)
        self.ranking.add(episodes)
        self._ended = len(episodes)
        super().shape_rewards(dones)

    def train(self) -> None:
        super().train()
        for _ in range(min(self._ended * self.settings.clone_batches, _MAX_BATCHES)):
            rows, actions = map(self.tensor, self.ranking.sample(self.settings.clone_size))
            loss = -self.judge(rows, actions)[1].mean()
            self.descend(self.cloner, loss)
            self.logger.record("train/clone_loss", loss.item())


class Rapid(PpoLearner):
    """RAPID: PPO that also clones the episodes that earned or explored the most."""

    name, algorithm = "rapid", RapidPPO

    class Settings(PpoLearner.Settings):
        local_weight: float = Field(0.1, ge=0)
        """The weight of an episode's share of distinct states, in its score."""
        global_weight: float = Field(0.001, ge=0)
        """The weight of its mean 1 / sqrt(N)."""
        ranked_steps: Count = 10_000
        """State-action pairs that are kept."""
        clone_batches: int = Field(5, ge=0)
        """Cloning steps for each finished episode; at most 64 for a rollout."""
        clone_size: Count = Field(256, le=1_000_000)
        """Pairs in each cloning step."""
        clone_rate: float = Field(2e-4, gt=0)
        """Adam's step size in cloning."""

    @classmethod
    def defaults(cls, layout: Layout, actions: Actions) -> dict[str, Any]:
        # Until the first reward PPO's advantages are noise, and large steps along them undo the cloning.
        own = {"imitation": 0, "entropy_floor": 0, "recall": False, "learning_rate": 3e-4}
        learner = super().defaults(layout, actions)["learner"] | own
        return {"learner": learner, "backend": {"name": "none"}, "episodic": {"name": "none"}}

    def extras(self, senses: Senses) -> dict[str, Any]:
        return {"senses": senses, "settings": self.settings}


@hookimpl
def dne_learners() -> list[type[Learner]]:
    return [Rapid]
