"""Random Network Distillation (Burda et al., 2018)."""

from pydantic import Field
from torch import Tensor, nn

from dne_toolkit import Backend, NeuralBackend, hookimpl


class Rnd(NeuralBackend):
    """The error of a predictor of a fixed random network."""

    name = "rnd"

    class Settings(NeuralBackend.Settings):
        features: int = Field(32, ge=1, le=4096)
        """Outputs of the random network."""

    def build(self) -> nn.ModuleDict:
        size = self.settings.features
        return nn.ModuleDict({"target": self.encoder(size).requires_grad_(False), "predictor": self.encoder(size)})

    def error(self, obs: Tensor) -> Tensor:
        return (self.net["predictor"](obs) - self.net["target"](obs)).square().mean(1)

    def losses(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        return {"prediction": self.error(next_obs).mean()}

    def novelty(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> Tensor:
        return self.error(next_obs)


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [Rnd]
