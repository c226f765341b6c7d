"""SUNRISE on data-efficient Rainbow: distributional, double, dueling, noisy, n-step and prioritised."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from ..encoding.layout import Layout
from ..nets.adam import FusedAdam
from .base import Batch, EnsemblePolicy, Sunrise
from .ensemble import backup_weights, masked_mean, ucb_choice
from .layers import Linear, NoisyLinear, Reader
from .replay import Draw
from .settings import RainbowSettings

_FIRST_IMPORTANCE = 0.4  # the exponent of the importance weights, which rises to 1 over the training
_MAX_GRADIENT = 10.0  # of one member


def project(probabilities: Tensor, returns: Tensor, discounts: Tensor, atoms: Tensor) -> Tensor:
    """The (members, batch, atoms) distribution of returns + discounts * Z, back on the evenly spaced `atoms`."""
    moved = (returns[:, None] + discounts[:, None] * atoms - atoms[0]) / (atoms[1] - atoms[0])
    moved = moved.clamp(0, len(atoms) - 1).expand_as(probabilities)
    below = moved.floor().clamp(max=len(atoms) - 2)
    upper, index = probabilities * (moved - below), below.long()
    return torch.zeros_like(upper).scatter_add_(2, index, probabilities - upper).scatter_add_(2, index + 1, upper)


class Distributions(nn.Module):
    """Rows -> (members, batch, actions, atoms) log-probabilities, from a value and an advantage stream."""

    def __init__(self, layout: Layout, frames: int, actions: int, s: RainbowSettings) -> None:
        super().__init__()
        self.reader, self._atoms = Reader(s.members, layout, frames), s.atoms
        self.hidden = NoisyLinear(s.members, self.reader.outputs, 2 * s.width, s.noise)
        self.value = NoisyLinear(s.members, s.width, s.atoms, s.noise, last=True)
        self.advantage = NoisyLinear(s.members, s.width, actions * s.atoms, s.noise, last=True)
        self.prior = Linear(s.members, self.reader.outputs, actions * s.atoms) if s.prior else None
        if self.prior:
            self.prior.requires_grad_(False).weight.mul_(s.prior)

    def forward(self, rows: Tensor) -> Tensor:
        features = self.reader(rows)
        left, right = self.hidden(features).relu().chunk(2, 2)
        advantage = self.advantage(right).unflatten(2, (-1, self._atoms))
        logits = self.value(left)[:, :, None] + advantage - advantage.mean(2, keepdim=True)
        if self.prior:
            logits = logits + self.prior(features.detach()).view_as(logits)
        return logits.log_softmax(3)


class RainbowPolicy(EnsemblePolicy):
    atoms: Tensor
    action_space: gym.spaces.Discrete

    def build(self) -> None:
        s = self.settings
        self.critic = Distributions(self.layout, self.frames, int(self.action_space.n), s)
        self.register_buffer("atoms", torch.linspace(-s.support, s.support, s.atoms), persistent=False)

    def act(self, rows: Tensor, deterministic: bool) -> Tensor:
        q = self.critic.train(not deterministic)(rows).exp() @ self.atoms
        if deterministic or self.settings.ucb:
            return ucb_choice(q, 0 if deterministic else self.settings.ucb) + int(self.action_space.start)
        return q[self.followed].argmax(1) + int(self.action_space.start)


class SunriseRainbow(Sunrise):
    """For Discrete actions."""

    Settings = RainbowSettings
    policy_aliases: ClassVar[dict[str, Any]] = dict.fromkeys(
        ("MlpPolicy", "CnnPolicy", "MultiInputPolicy"), RainbowPolicy
    )
    action_kind = gym.spaces.Discrete
    misfit = "sunrise-rainbow needs a Discrete. Use sunrise-sac for a Box, or else ppo"
    policy: RainbowPolicy

    def _setup_model(self) -> None:
        super()._setup_model()
        self.optimizer = FusedAdam(self.policy.parameters(), self.lr_schedule(1), eps=1.5e-4)

    def shaped(self, rewards: np.ndarray) -> np.ndarray:
        if (self.settings.rewards or ("clip" if self.policy.layout.images else "fit")) == "clip":
            return rewards.clip(-1, 1)
        return rewards / max(self.largest_return / self.settings.support, 1)

    def update(self, batch: Batch, draw: Draw) -> dict[str, Tensor]:
        online, atoms, s = self.policy.critic, self.policy.atoms, self.settings
        self._update_learning_rate(self.optimizer)  # type: ignore[arg-type]
        with torch.no_grad():
            best = (online(batch.next_rows).exp() @ atoms).argmax(2)
            ahead = _of_action(self.target(batch.next_rows), best).exp()
            targets = project(ahead, batch.returns, batch.discounts, atoms)
            weights = backup_weights(ahead @ atoms, s.temperature)
        taken = batch.actions.long().view(1, -1) - int(self.policy.action_space.start)
        losses = -(targets * _of_action(online(batch.rows), taken)).sum(2)
        exponent = 1 - (1 - _FIRST_IMPORTANCE) * max(self._current_progress_remaining, 0)
        importance = torch.from_numpy((draw.priorities.min() / draw.priorities) ** exponent).to(losses)
        loss = masked_mean(importance * weights * losses, batch.masks)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step(_MAX_GRADIENT * s.members**0.5)
        self.replay_buffer.prioritise(draw.slots[:, 0], losses.detach().mean(0).cpu().numpy() ** s.priority_exponent)
        if (self._n_updates + 1) % s.target_update_interval == 0:
            self.target.load_state_dict(online.state_dict())
        return {"loss": loss / s.members, "backup_weight": weights.mean()}

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "target", "optimizer"], []


def _of_action(distributions: Tensor, actions: Tensor) -> Tensor:
    return distributions.take_along_dim(actions[:, :, None, None], 2)[:, :, 0]
