"""SB3's actor-critic on rows, without the cost of distribution objects for discrete actions."""

from typing import Any

import gymnasium as gym
import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from ..encoding.layout import Layout
from ..nets.encoder import Encoder


class RowFeatures(BaseFeaturesExtractor):
    def __init__(self, observation_space: gym.Space, layout: Layout, frames: int, width: int, depth: int) -> None:
        super().__init__(observation_space, width)
        self.encoder = Encoder(layout, width, depth, frames)

    def forward(self, rows: Tensor) -> Tensor:
        return self.encoder(rows)


class PaperFeatures(BaseFeaturesExtractor):
    """The paper's network: three 3x3 convolutions of 32 channels and stride 2, then 512 units.

    It reads the observation's largest part as a picture.
    """

    def __init__(self, observation_space: gym.Space, layout: Layout, frames: int) -> None:
        super().__init__(observation_space, 512)
        leaf = max(layout.leaves, key=lambda leaf: leaf.size)
        start = sum(earlier.size for earlier in layout.leaves[: layout.leaves.index(leaf)])
        self._where, self._frames, self._pixels = (slice(start, start + leaf.size), frames, leaf.kind == "image")
        self._shape = leaf.image_shape if self._pixels else (*leaf.shape, 1, 1, 1)[: max(len(leaf.shape), 3)]
        sample = self._picture(torch.zeros(1, frames * layout.size))
        layers: list[nn.Module] = []
        for channels in (sample.shape[1], 32, 32):
            layers += [nn.Conv2d(channels, 32, 3, 2, padding=1), nn.ReLU()]
        flat = nn.Sequential(*layers)(sample).numel()
        self.net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(flat, 512), nn.ReLU())

    def _picture(self, rows: Tensor) -> Tensor:
        part = rows.view(len(rows), self._frames, -1)[:, :, self._where].float().unflatten(2, self._shape)
        return (part / 255 if self._pixels else part.movedim(-1, 2)).flatten(1, -3)

    def forward(self, rows: Tensor) -> Tensor:
        return self.net(self._picture(rows))


class RowPolicy(ActorCriticPolicy):
    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.init_weights(self.action_net, gain=0.01)  # start near the uniform policy
        self._discrete = isinstance(self.action_space, gym.spaces.Discrete)

    def _latents(self, rows: Any) -> tuple[Tensor, Tensor]:
        """SB3's extract_features would first turn the rows into floats, four times the bytes."""
        actor = self.pi_features_extractor(rows)
        critic = actor if self.share_features_extractor else self.vf_features_extractor(rows)
        return self.mlp_extractor.forward_actor(actor), self.mlp_extractor.forward_critic(critic)

    def _log_probabilities(self, latent: Tensor) -> Tensor:
        """(choices, batch): torch's softmax is several times faster across the long axis than a short one."""
        head: Any = self.action_net
        return torch.addmm(head.bias[:, None], head.weight, latent.T).log_softmax(0)

    def get_distribution(self, obs: Any) -> Any:
        return self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(self.pi_features_extractor(obs)))

    def evaluate_actions(self, obs: Any, actions: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        if not self._discrete:
            return super().evaluate_actions(obs, actions)
        actor, critic = self._latents(obs)
        logs = self._log_probabilities(actor)
        return (self.value_net(critic), logs.gather(0, actions.long().view(1, -1))[0], -(logs.exp() * logs).sum(0))
