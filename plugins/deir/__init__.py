"""Discriminative-model-based Episodic Intrinsic Reward (Wan et al., 2023)."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from dne_toolkit import Backend, NeuralBackend, Transitions, hookimpl
from dne_toolkit.settings import Count

from ..icm import head
from ..memory import RATIO, EpisodeMemory


class Deir(NeuralBackend):
    """min over earlier steps i of norm(e(o_i) - e(o'))^2 / (norm(h_(i-1) - h_t) + 1e-6).

    The embedding e and the GRU state h come from a discriminator of real and fake transitions.
    """

    name = "deir"
    episodic = True

    class Settings(NeuralBackend.Settings):
        features: int = Field(32, ge=2, le=4096)
        """The size of e and of h."""
        memory: Count = 1024
        """States kept of each episode."""

    def setup(self) -> None:
        super().setup()
        size = self.settings.features
        self._episodes = EpisodeMemory(RATIO, self.envs, self.settings.memory, 2 * size)
        self._before = np.zeros((self.envs, size), np.float32)  # each env's h before its current observation
        self._scored: list[np.ndarray] = []  # that h for each step since the last update

    def build(self) -> nn.ModuleDict:
        size = self.settings.features
        return nn.ModuleDict(
            {
                "embed": nn.Sequential(self.encoder(size), nn.LayerNorm(size)),
                "gru": nn.GRUCell(size, size),
                "judge": head(2 * size + self.action_size, self.settings.width, 1),
            }
        )

    def score(self, batch: Transitions) -> np.ndarray:
        e, next_e = np.split(self.run(self.net["embed"], np.concatenate([batch.obs, batch.next_obs])), 2)
        before, h = np.empty_like(e), np.empty_like(e)
        # In a run of rising env indices no env comes twice, so the GRU can take the run at once.
        for wave in np.split(np.arange(len(e)), np.flatnonzero(np.diff(batch.env) <= 0) + 1):
            before[wave] = self._before[batch.env[wave]] * ~batch.first[wave, None]
            h[wave] = self._before[batch.env[wave]] = self.run(self.net["gru"], e[wave], before[wave])
        self._scored.append(before)
        return self._episodes.nearest(batch, np.hstack([e, before])[batch.first], np.hstack([next_e, h]))

    def minibatches(self, batch: Transitions) -> Iterator[tuple[np.ndarray, ...]]:
        count = len(batch.env)
        unscored = np.zeros((count, self.settings.features), np.float32)
        before, self._scored = np.concatenate([unscored, *self._scored])[-count:], []
        for chosen in self.samples(count):
            fakes = batch.next_obs[self.rng.integers(count, size=len(chosen))]
            yield batch.obs[chosen], batch.actions[chosen], batch.next_obs[chosen], fakes, before[chosen]

    def losses(self, obs: Tensor, actions: Tensor, next_obs: Tensor, *more: Tensor) -> dict[str, Tensor]:
        fakes, before = more
        e = self.net["embed"](torch.cat([obs, next_obs, fakes]))
        h = self.net["gru"](e[: len(obs)], before).repeat(2, 1)
        after = self.net["gru"](e[len(obs) :], h)
        logits = self.net["judge"](torch.cat([h, after, self.action_vectors(actions).repeat(2, 1)], 1))[:, 0]
        real = torch.cat([torch.ones_like(logits[: len(obs)]), (fakes == next_obs).all(1).float()])
        return {"discriminator": functional.binary_cross_entropy_with_logits(logits, real)}


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [Deir]
