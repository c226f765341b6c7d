"""The Intrinsic Curiosity Module (Pathak et al., 2017)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from dne_toolkit import Backend, NeuralBackend, hookimpl


def head(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(inplace=True), nn.Linear(width, outputs))


class InverseDynamics(NeuralBackend):
    """The base of backends whose features phi learn to tell which action led from s to s'."""

    class Settings(NeuralBackend.Settings):
        features: int = Field(32, ge=2, le=4096)
        """The size of phi."""

    def build(self) -> nn.ModuleDict:
        size = self.settings.features
        # Normalised, so that distances do not grow as the inverse model gains confidence.
        phi = nn.Sequential(self.encoder(size), nn.LayerNorm(size, elementwise_affine=False))
        return nn.ModuleDict({"phi": phi, "inverse": head(2 * size, self.settings.width, self.action_size)})

    def embed(self, obs: Tensor, next_obs: Tensor) -> tuple[Tensor, ...]:
        return self.net["phi"](torch.cat([obs, next_obs])).chunk(2)

    def losses(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        return self.feature_losses(actions, *self.embed(obs, next_obs))

    def feature_losses(self, actions: Tensor, phi: Tensor, next_phi: Tensor) -> dict[str, Tensor]:
        return {"inverse": self.action_loss(self.net["inverse"](torch.cat([phi, next_phi], 1)), actions)}


class Icm(InverseDynamics):
    """The error of a forward model, in features trained by inverse dynamics."""

    name = "icm"

    def build(self) -> nn.ModuleDict:
        net, size = super().build(), self.settings.features
        net["predict"] = head(size + self.action_size, self.settings.width, size)
        return net

    def forward_error(self, actions: Tensor, phi: Tensor, next_phi: Tensor) -> Tensor:
        predicted = self.net["predict"](torch.cat([phi, self.action_vectors(actions)], 1))
        return (predicted - next_phi).square().mean(1)

    def feature_losses(self, actions: Tensor, phi: Tensor, next_phi: Tensor) -> dict[str, Tensor]:
        # Detached, or the features would collapse to whatever is easiest to predict.
        forward = self.forward_error(actions, phi.detach(), next_phi.detach()).mean()
        return super().feature_losses(actions, phi, next_phi) | {"forward": forward}

    def novelty(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> Tensor:
        return self.forward_error(actions, *self.embed(obs, next_obs))


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [Icm]
