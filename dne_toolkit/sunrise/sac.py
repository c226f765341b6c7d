"""SUNRISE on Soft Actor-Critic."""

import math
from typing import Any, ClassVar

import gymnasium as gym
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..encoding.layout import Layout
from ..nets.adam import FusedAdam
from .base import Batch, EnsemblePolicy, Sunrise
from .ensemble import backup_weights, masked_mean, own_transitions, ucb_choice
from .layers import Reader, mlp, shifted
from .replay import Draw
from .settings import SacSettings

_LOG_STD = (-20, 2)


class Critics(nn.Module):
    """Two for each member, on that member's features."""

    def __init__(self, members: int, layout: Layout, frames: int, actions: int, width: int) -> None:
        super().__init__()
        self.reader = Reader(members, layout, frames)
        self.net = mlp(2 * members, self.reader.outputs + actions, width, 1)

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """(2, members, batch) values."""
        inputs = torch.cat([features, actions.expand(len(features), -1, -1)], 2)
        return self.net(inputs.repeat(2, 1, 1)).view(2, *features.shape[:2])


class SacPolicy(EnsemblePolicy):
    critic: Critics

    def build(self) -> None:
        s, actions = self.settings, math.prod(self.action_space.shape or ())
        self.critic = Critics(s.members, self.layout, self.frames, actions, s.width)
        self.actor = mlp(s.members, self.critic.reader.outputs, s.width, 2 * actions)
        self.log_alpha = nn.Parameter(torch.zeros(s.members, 1))

    def sample(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Each actor's (members, batch, actions) draw, and its (members, batch) log-probability."""
        mean, log_std = self.actor(features).chunk(2, 2)
        log_std, noise = log_std.clamp(*_LOG_STD), torch.randn_like(mean)
        free = mean + log_std.exp() * noise
        squash = 2 * (math.log(2) - free - functional.softplus(-2 * free))  # log(1 - tanh^2), without overflow
        return free.tanh(), -(noise.square() / 2 + log_std + math.log(2 * math.pi) / 2 + squash).sum(2)

    def act(self, rows: Tensor, deterministic: bool) -> Tensor:
        features, members = self.critic.reader(rows), self.settings.members
        if deterministic:
            return self.actor(features).chunk(2, 2)[0].tanh().mean(0)
        proposals, _ = self.sample(features)
        if not self.settings.ucb:
            return proposals[self.followed]
        proposals = proposals.transpose(0, 1)
        q = self.critic(features.repeat_interleave(members, 1), proposals.flatten(0, 1))
        return proposals[torch.arange(len(rows)), ucb_choice(q.view(2 * members, -1, members), self.settings.ucb)]


class SunriseSAC(Sunrise):
    """For Box actions. Each member has an actor, two critics, their targets and a temperature."""

    Settings = SacSettings
    policy_aliases: ClassVar[dict[str, Any]] = dict.fromkeys(("MlpPolicy", "CnnPolicy", "MultiInputPolicy"), SacPolicy)
    action_kind, misfit = gym.spaces.Box, "sunrise-sac needs a Box. Use sunrise-rainbow for Discrete ones, or else ppo"
    policy: SacPolicy
    target: Any

    def _setup_model(self) -> None:
        super()._setup_model()
        policy, rate = self.policy, self.lr_schedule(1)
        self._actor_parameters = [*policy.actor.parameters(), policy.log_alpha]
        self.actor_optimizer = FusedAdam(self._actor_parameters, rate, eps=1e-8)
        self.critic_optimizer = FusedAdam(policy.critic.parameters(), rate, eps=1e-8)

    def update(self, batch: Batch, draw: Draw) -> dict[str, Tensor]:
        policy, s = self.policy, self.settings
        self._update_learning_rate([self.actor_optimizer, self.critic_optimizer])  # type: ignore[list-item]
        rows, next_rows, alpha = batch.rows, batch.next_rows, policy.log_alpha.detach().exp()
        if s.shift and policy.layout.images:
            rows, next_rows = (shifted(part, policy.layout, policy.frames, s.shift) for part in (rows, next_rows))
        with torch.no_grad():
            next_actions, next_log_prob = policy.sample(policy.critic.reader(next_rows))
            next_q = self.target(self.target.reader(next_rows), next_actions)
            targets = batch.returns + batch.discounts * (next_q.amin(0) - alpha * next_log_prob)
            weights = backup_weights(next_q.flatten(0, 1), s.temperature)
        own = own_transitions(batch.masks)
        masks, features = batch.masks.gather(1, own), policy.critic.reader(rows).take_along_dim(own[:, :, None], 1)
        errors = (policy.critic(features, batch.actions.float()[own]) - targets.gather(1, own)).square().mean(0)
        critic_loss = masked_mean(weights[own] * errors, masks)
        self.critic_optimizer.zero_grad()
        critic_loss.backward()
        self.critic_optimizer.step()

        features = features.detach()  # only the critics train the convolutions
        actions, log_prob = policy.sample(features)
        actor_loss = masked_mean(alpha * log_prob - policy.critic(features, actions).amin(0), masks)
        # The entropy that the temperature aims at is minus the number of action dimensions.
        alpha_loss = masked_mean(policy.log_alpha * (actions.shape[2] - log_prob.detach()), masks)
        self.actor_optimizer.zero_grad()
        (actor_loss + alpha_loss).backward(inputs=self._actor_parameters)
        self.actor_optimizer.step()
        with torch.no_grad():
            for target, online in zip(self.target.parameters(), policy.critic.parameters(), strict=True):
                target.lerp_(online, s.tau)
        losses = {"critic_loss": critic_loss / s.members, "actor_loss": actor_loss / s.members}
        return losses | {"ent_coef": alpha.mean(), "backup_weight": weights.mean()}

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "target", "actor_optimizer", "critic_optimizer"], []

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_actor_parameters"]
