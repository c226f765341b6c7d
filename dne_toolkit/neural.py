"""The base of backends that train a network."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from .backend import Arrays, Backend, Transitions
from .errors import NotFiniteError
from .nets.adam import FusedAdam
from .nets.encoder import Encoder, observe
from .nets.frozen import Embedding, thaw
from .nets.state import from_arrays, to_arrays
from .settings import Count

_SCORE_CHUNK = 1024  # keeps activations in the cache, and memory flat in the batch size


class NeuralBackend(Backend):
    """A subclass gives `build`, `losses` and `novelty`; batching, training and state are done here."""

    class Settings(Backend.Settings):
        width: int = Field(64, ge=2, le=8192)
        """Units in each hidden layer."""
        depth: int = Field(2, ge=1, le=32)
        """Hidden layers of each encoder."""
        learning_rate: float = Field(1e-3, gt=0)
        """Adam's step size."""
        batch_size: Count = 256
        """Transitions in each gradient step."""
        passes: float = Field(0.25, gt=0, le=100)
        """How often each transition is trained on; below 1, a random share is."""

    def setup(self) -> None:
        self.net = self.build().to(self.device)
        self.rng = np.random.default_rng(int(torch.randint(2**31, ())))
        self._optimiser = FusedAdam(self.net.parameters(), self.settings.learning_rate, eps=1e-8)

    @abstractmethod
    def build(self) -> Any:
        """The one nn.Module that holds every parameter. It becomes `self.net`."""

    @abstractmethod
    def losses(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        """Named scalar losses; their sum is minimised."""

    def novelty(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> Tensor:
        """(batch,) scores. A backend that needs more than single steps overrides `score` instead."""
        raise NotImplementedError(f"{type(self).__name__} must define novelty() or score()")

    def encoder(self, outputs: int) -> nn.Module:
        """A new network from rows to `outputs` features."""
        return Embedding(Encoder(self.layout, self.settings.width, self.settings.depth), outputs)

    def action_vectors(self, actions: Tensor) -> Tensor:
        """(batch, self.action_size): one-hot choices, or the reals themselves."""
        if not self.actions.classes:
            return actions
        parts = [functional.one_hot(actions[:, i].long(), n) for i, n in enumerate(self.actions.classes)]
        return torch.cat(parts, 1).float()

    @property
    def action_size(self) -> int:
        return sum(self.actions.classes) or len(self.actions.low)

    def action_loss(self, predicted: Tensor, actions: Tensor) -> Tensor:
        """The error of (batch, self.action_size) logits or means that predict `actions`."""
        if not self.actions.classes:
            return functional.mse_loss(predicted, actions)
        parts = enumerate(predicted.split(self.actions.classes, 1))
        return torch.stack([functional.cross_entropy(p, actions[:, i].long()) for i, p in parts]).mean()

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array) if self.device == "cpu" else torch.from_numpy(array).to(self.device)

    @torch.no_grad()
    def run(self, function: Any, *arrays: np.ndarray) -> np.ndarray:
        """`function` of tensors, applied to arrays in chunks and without gradients."""
        if len(arrays[0]) <= _SCORE_CHUNK:
            return function(*map(self.tensor, arrays)).cpu().numpy()
        starts = range(0, len(arrays[0]), _SCORE_CHUNK)
        return np.concatenate([self.run(function, *(a[i : i + _SCORE_CHUNK] for a in arrays)) for i in starts])

    def embed_steps(self, function: Any, batch: Transitions) -> list[np.ndarray]:
        """`function` of each observation that began an episode, and of each next observation."""
        rows = np.concatenate([batch.obs[batch.first], batch.next_obs])
        return np.split(self.run(function, rows), [len(rows) - len(batch.env)])

    def score(self, batch: Transitions) -> np.ndarray:
        return self.run(self.novelty, batch.obs, batch.actions, batch.next_obs)

    def minibatches(self, batch: Transitions) -> Iterator[tuple[np.ndarray, ...]]:
        """The arguments of each call of `losses`."""
        for chosen in self.samples(len(batch.obs)):
            yield batch.obs[chosen], batch.actions[chosen], batch.next_obs[chosen]

    def samples(self, count: int) -> list[np.ndarray]:
        """Minibatches of indices that cover `count` transitions `settings.passes` times."""
        wanted = math.ceil(count * self.settings.passes)
        order = np.concatenate([self.rng.permutation(count) for _ in range(math.ceil(wanted / count))])
        return np.array_split(order[:wanted], math.ceil(wanted / self.settings.batch_size))

    @torch.enable_grad()  # callers often step their env under no_grad
    def update(self, batch: Transitions) -> dict[str, float]:
        observe(self.net, self.tensor(batch.next_obs))
        losses: dict[str, Tensor] = {}
        for arrays in self.minibatches(batch):
            losses = self.losses(*map(self.tensor, arrays))
            total = torch.stack(list(losses.values())).sum()
            if not total.isfinite():
                raise NotFiniteError(f"the loss of the backend {self.name!r} is NaN or infinite")
            self._optimiser.zero_grad()
            total.backward()
            self._optimiser.step()
            thaw(self.net)
        return {f"{name}_loss": loss.item() for name, loss in losses.items()}

    def state(self) -> Arrays:
        return to_arrays(self.net)

    def load_state(self, state: Arrays) -> None:
        from_arrays(self.net, state)
        thaw(self.net)

    def training_state(self) -> Arrays:
        return to_arrays(self._optimiser)

    def load_training_state(self, state: Arrays) -> None:
        from_arrays(self._optimiser, state)
