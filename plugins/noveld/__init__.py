"""NovelD (Zhang et al., 2021). The engine's episodic mask is its first-visit rule."""

import torch
from torch import Tensor

from dne_toolkit import Backend, hookimpl
from dne_toolkit.settings import Fraction

from ..rnd import Rnd


class NovelD(Rnd):
    """max(n(s') - discount * n(s), 0), where n is the norm of RND's error."""

    name = "noveld"

    class Settings(Rnd.Settings):
        discount: Fraction = 0.5
        """How much of the previous state's novelty is taken off."""

    def novelty(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> Tensor:
        before, after = self.error(torch.cat([obs, next_obs])).sqrt().chunk(2)
        return (after - self.settings.discount * before).clamp(min=0)


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [NovelD]
