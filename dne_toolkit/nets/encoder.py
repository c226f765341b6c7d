"""The network that reads rows, whatever they hold."""

import numpy as np
import torch
from torch import Tensor, nn

from ..encoding.layout import Layout
from .one_hot import OneHotLinear

_CLIP = 8.0


class RunningNorm(nn.Module):
    """Standardises each column with the statistics of all that `observe` was given."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    gain: Tensor

    def __init__(self, size: int, pooled: bool = False, deviation: float = 1.0) -> None:
        super().__init__()
        self._pooled = pooled  # one deviation for all columns, so that a still pixel does not shout
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.zeros(size))
        self.register_buffer("gain", torch.full((size,), 1 / deviation))

    @torch.no_grad()
    def observe(self, x: Tensor) -> None:
        x = x.float()
        self.count += len(x)
        share = len(x) / self.count
        mean = x.mean(0)
        shift = mean - self.mean
        variance = (x - mean).square_().mean(0)
        self.variance += share * (variance - self.variance) + share * (1 - share) * shift**2
        self.mean += share * shift
        deviation = (self.variance.mean() if self._pooled else self.variance).sqrt()
        self.gain.copy_(1 / (deviation + 1e-6 + 1e-5 * self.mean.abs()))

    def forward(self, x: Tensor) -> Tensor:
        return (x.float() - self.mean).mul_(self.gain).clamp_(-_CLIP, _CLIP)


class _Dense(nn.Module):
    """The columns `where` of each frame, normalised, through `net`."""

    def __init__(self, where: slice, norm: RunningNorm, net: nn.Module) -> None:
        super().__init__()
        self.where, self.norm, self.net = where, norm, net

    def forward(self, frames: Tensor) -> Tensor:
        return self.net(self.norm(frames[:, :, self.where]).flatten(1))


def _convolutions(channels: int, height: int, width: int, outputs: int) -> nn.Module:
    # The first kernel grows with the image, so that every image costs about the same after it.
    patch = max(min(height, width) // 14, 1)
    height, width, shape = height // patch, width // patch, (channels, height, width)
    return nn.Sequential(
        nn.Unflatten(1, shape),
        nn.Conv2d(channels, 16, patch, patch),
        nn.ReLU(inplace=True),
        nn.Conv2d(16, 32, 3, 2),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Linear(32 * ((height - 1) // 2) * ((width - 1) // 2), outputs, bias=False),
    )


class Encoder(nn.Module):
    """(batch, frames * layout.size) rows -> (batch, width) features, through `depth` LayerNorm layers."""

    def __init__(self, layout: Layout, width: int = 128, depth: int = 2, frames: int = 1) -> None:
        super().__init__()
        self.width, self._frames = width, frames
        self.codes = None
        if len(layout.classes):
            columns = np.arange(len(layout.classes)) + layout.size * np.arange(frames)[:, None]
            self.codes = OneHotLinear(columns.ravel(), np.tile(layout.classes, frames), width)
        self.dense = nn.ModuleList()
        if size := layout.values.stop - layout.values.start:
            linear = nn.Linear(size * frames, width, bias=False)
            self.dense.append(_Dense(layout.values, RunningNorm(size), linear))
        for where, (channels, *sides) in layout.images:
            norm = RunningNorm(where.stop - where.start, pooled=True, deviation=255.0)
            self.dense.append(_Dense(where, norm, _convolutions(channels * frames, *sides, outputs=width)))
        # Not zero, or LayerNorm would erase the size of a low-dimensional input.
        self.bias = nn.Parameter(torch.empty(width).uniform_(-0.5, 0.5))
        layers: list[nn.Module] = [nn.LayerNorm(width), nn.ReLU(inplace=True)]
        for _ in range(depth - 1):
            layers += [nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers)

    def forward(self, rows: Tensor) -> Tensor:
        x = self.bias if self.codes is None else self.codes(rows) + self.bias
        for part in self.dense:
            x = x + part(rows.view(len(rows), self._frames, -1))
        return self.layers(x)


def observe(module: nn.Module, rows: Tensor, frames: int = 1) -> None:
    """Update the input statistics of every encoder in `module`, from a sample of `rows`."""
    newest = rows.view(len(rows), frames, -1)[:: max(len(rows) // 512, 1) | 1, -1]
    for part in module.modules():
        if isinstance(part, _Dense):
            part.norm.observe(newest[:, part.where])
