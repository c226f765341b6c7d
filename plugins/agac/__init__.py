"""AGAC (Flet-Berliac et al., 2021): the actor earns more where an adversary fails to predict it."""

from typing import Any

import numpy as np
import torch
from pydantic import Field
from stable_baselines3.common.distributions import kl_divergence
from torch import Tensor

from dne_toolkit import FastPPO, Learner, PpoLearner, hookimpl
from dne_toolkit.encoding.actions import Actions
from dne_toolkit.encoding.layout import Layout
from dne_toolkit.encoding.senses import Senses


class AgacPPO(FastPPO):
    def __init__(self, *args: Any, c: float = 4e-4, adversary_rate: float = 0.3, **kwargs: Any) -> None:
        self.c, self.adversary_rate = c, adversary_rate
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        rate = self.adversary_rate * self.lr_schedule(1)
        spaces = self.observation_space, self.action_space
        self.adversary: Any = self.policy_class(*spaces, lambda _: rate, **self.policy_kwargs).to(self.device)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return [*super()._get_torch_save_params()[0], "adversary", "adversary.optimizer"], []

    def divergence(self, rows: Tensor) -> tuple[Tensor, Any]:
        """(batch,) KL(pi || pi_adv), and pi_adv."""
        with torch.no_grad():
            actor = self.policy.get_distribution(rows)
        adversary = self.adversary.get_distribution(rows)
        return kl_divergence(actor, adversary).view(len(rows), -1).sum(1), adversary

    def finish_rollout(self, *args: Any) -> None:
        """The advantage gains c (log pi - log pi_adv), and the value target c KL(pi || pi_adv)."""
        super().finish_rollout(*args)
        buffer, c = self.rollout_buffer, self.c * max(self._current_progress_remaining, 0) * self.reward_scale
        for theirs, ours in zip(self.adversary.buffers(), self.policy.buffers(), strict=True):
            theirs.copy_(ours)  # the same input statistics
        rows, actions = (self.tensor(np.concatenate(part)) for part in (buffer.observations, buffer.actions))
        with torch.no_grad():
            kl, adversary = self.divergence(rows)
            log_prob = adversary.log_prob(self.as_sampled(actions))
        buffer.advantages += c * (buffer.log_probs - log_prob.cpu().numpy().reshape(buffer.log_probs.shape))
        buffer.returns += c * kl.cpu().numpy().reshape(buffer.returns.shape)

    def train(self) -> None:
        for batch in self.minibatches():  # first, while the policy is still the one that acted
            self.descend(self.adversary.optimizer, kl := self.divergence(batch.rows)[0].mean())
        self.logger.record("train/adversary_kl", kl.item())
        super().train()


class Agac(PpoLearner):
    """AGAC: PPO that is paid for surprising an adversary, with a bonus of episodic counts."""

    name, algorithm = "agac", AgacPPO

    class Settings(PpoLearner.Settings):
        c: float = Field(4e-4, ge=0)
        """The weight of the adversary's surprise. It falls to 0 over the run's steps."""
        adversary_rate: float = Field(0.3, gt=0)
        """The adversary's learning rate, as a share of the actor's."""

    @classmethod
    def defaults(cls, layout: Layout, actions: Actions) -> dict[str, Any]:
        own = {"c": 4e-5} if layout.images else {}
        return {
            "learner": super().defaults(layout, actions)["learner"] | own | {"imitation": 0},
            "backend": {"name": "episode-count"},
            "episodic": {"name": "none"},
            "reward": {"mask": False},
        }

    def extras(self, senses: Senses) -> dict[str, Any]:
        return {"c": self.settings.c, "adversary_rate": self.settings.adversary_rate}


@hookimpl
def dne_learners() -> list[type[Learner]]:
    return [Agac]
