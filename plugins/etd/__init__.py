"""Episodic novelty through Temporal Distance (Jiang et al., 2025)."""

from collections import deque
from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from dne_toolkit import Backend, NeuralBackend, Transitions, hookimpl
from dne_toolkit.settings import Count

from ..memory import QUASIMETRIC, EpisodeMemory

_MAX_HISTORY_BYTES = 1 << 27


def quasimetric(x: Tensor, y: Tensor) -> Tensor:
    """(len(x), len(y)) distances: L2 on the first half, plus the largest positive difference in the second."""
    (x_head, x_tail), (y_head, y_tail) = x.chunk(2, 1), y.chunk(2, 1)
    with torch.no_grad():  # only the largest difference has a gradient, so find it without a graph
        largest = (x_tail[:, None] - y_tail[None]).max(2).indices
    fall = x_tail.gather(1, largest) - y_tail.gather(1, largest.T).T
    return torch.cdist(x_head, y_head) + fall.relu()


class Etd(NeuralBackend):
    """The least learned temporal distance from the episode's earlier states."""

    name = "etd"
    episodic = True

    class Settings(NeuralBackend.Settings):
        batch_size: Count = 128
        """Pairs in each gradient step; each is the others' negative."""
        features: int = Field(32, ge=2, le=4096, multiple_of=2)
        """The size of the embedding."""
        discount: float = Field(0.99, gt=0, lt=1)
        """A pair lies 1 / (1 - discount) steps apart on average, within its episode."""
        memory: Count = 1024
        """States kept of each episode."""

    def setup(self) -> None:
        super().setup()
        self._episodes = EpisodeMemory(QUASIMETRIC, self.envs, self.settings.memory, self.settings.features)
        self._history: deque[tuple[np.ndarray, ...]] = deque()

    def build(self) -> nn.Module:
        return self.encoder(self.settings.features + 1)  # the last output is InfoNCE's potential c(y)

    def score(self, batch: Transitions) -> np.ndarray:
        return self._episodes.nearest(batch, *self.embed_steps(lambda rows: self.net(rows)[:, :-1], batch))

    def minibatches(self, batch: Transitions) -> Iterator[tuple[np.ndarray, ...]]:
        """Pairs of a state and a later one. They span more than one update's steps, so some history is kept."""
        self._history.append((batch.next_obs, batch.env, batch.first))
        wanted = min(3 * self.envs / (1 - self.settings.discount), _MAX_HISTORY_BYTES / batch.next_obs[0].nbytes)
        while (len(self._history) - 1) * len(batch.env) > wanted:
            self._history.popleft()
        rows, env, first = map(np.concatenate, zip(*self._history, strict=True))
        order = np.argsort(env.astype(np.uint16), kind="stable")
        starts = np.flatnonzero(first[order] | (np.diff(env[order], prepend=-1) != 0))
        for chosen in self.samples(len(batch.env)):
            early = self.rng.integers(len(order), size=len(chosen))
            room = np.append(starts, len(order))[np.searchsorted(starts, early, side="right")] - early
            # The remainder of a geometric draw is the geometric distribution cut off at the episode's end.
            late = early + (self.rng.geometric(1 - self.settings.discount, len(early)) - 1) % room
            yield rows[order[early]], batch.actions[chosen], rows[order[late]]

    def losses(self, obs: Tensor, actions: Tensor, next_obs: Tensor) -> dict[str, Tensor]:
        x, y = self.net(torch.cat([obs, next_obs])).chunk(2)
        logits = y[:, -1] - quasimetric(x[:, :-1], y[:, :-1])
        pairs = torch.arange(len(x), device=x.device)
        return {"contrastive": functional.cross_entropy(logits, pairs) + functional.cross_entropy(logits.T, pairs)}


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [Etd]
