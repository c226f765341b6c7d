"""The network that reads rows, whatever they hold."""

import numpy as np
import torch
from torch import Tensor, nn

from ..encoding.layout import Layout
from .one_hot import OneHotLinear

CLIP = 8.0


class RunningNorm(nn.Module):
    """Standardises each column with the statistics of all that `observe` was given."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    gain: Tensor

    def __init__(self, size: int, deviation: float = 1.0) -> None:
        super().__init__()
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
        deviation = self.variance.sqrt()
        self.gain.copy_(1 / (deviation + 1e-6 + 1e-5 * self.mean.abs()))

    def forward(self, x: Tensor) -> Tensor:
        """In place: a batch of images is too large to copy for nothing."""
        return x.sub_(self.mean).mul_(self.gain).clamp_(-CLIP, CLIP)


class Values(nn.Module):
    def __init__(self, where: slice, frames: int, outputs: int) -> None:
        super().__init__()
        self.where, self.norm = where, RunningNorm(where.stop - where.start)
        self.net = nn.Linear((where.stop - where.start) * frames, outputs, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        return self.net(self.norm(frames[:, :, self.where].to(torch.float32, copy=True)).flatten(1))


class Image(nn.Module):
    def __init__(self, where: slice, shape: tuple[int, int, int], frames: int, outputs: int) -> None:
        super().__init__()
        channels, *self._sides = shape
        self.where, self.norm = where, RunningNorm(1, deviation=255.0)  # one scale for all pixels
        # The first kernel grows with the image, so that every image costs about the same after it.
        patch = max(min(self._sides) // 14, 1)
        height, width = ((side // patch - 1) // 2 for side in self._sides)
        self.net = nn.Sequential(
            nn.Conv2d(channels * frames, 16, patch, patch),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 32, 3, 2),
            nn.ReLU(inplace=True),
            nn.Flatten(),
            nn.Linear(32 * height * width, outputs, bias=False),
        )

    def forward(self, frames: Tensor) -> Tensor:
        images = frames[:, :, self.where].reshape(len(frames), -1, *self._sides)
        return self.net(self.norm(images.to(torch.float32, copy=True, memory_format=torch.channels_last)))


class Encoder(nn.Module):
    """(batch, frames * layout.size) rows -> (batch, width) features, through `depth` LayerNorm layers."""

    def __init__(self, layout: Layout, width: int = 128, depth: int = 2, frames: int = 1) -> None:
        super().__init__()
        self.width, self.frames = width, frames
        self.codes = None
        if len(layout.classes):
            columns = np.arange(len(layout.classes)) + layout.size * np.arange(frames)[:, None]
            self.codes = OneHotLinear(columns.ravel(), np.tile(layout.classes, frames), width)
        self.dense = nn.ModuleList()
        if layout.values.stop > layout.values.start:
            self.dense.append(Values(layout.values, frames, width))
        self.dense.extend(Image(where, shape, frames, width) for where, shape in layout.images)
        # Not zero, or LayerNorm would erase the size of a low-dimensional input.
        self.bias = nn.Parameter(torch.empty(width).uniform_(-0.5, 0.5))
        layers: list[nn.Module] = [nn.LayerNorm(width), nn.ReLU(inplace=True)]
        for _ in range(depth - 1):
            layers += [nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU(inplace=True)]
        self.layers = nn.Sequential(*layers)

    def forward(self, rows: Tensor) -> Tensor:
        x = self.bias if self.codes is None else self.codes(rows) + self.bias
        for part in self.dense:
            x = x + part(rows.view(len(rows), self.frames, -1))
        return self.layers(x)


def observe(module: nn.Module, rows: Tensor, frames: int = 1) -> None:
    """Update the input statistics of every encoder in `module`, from a sample of `rows`."""
    newest = rows.view(len(rows), frames, -1)[:: max(len(rows) // 512, 1) | 1, -1]
    for part in module.modules():
        if isinstance(part, Values | Image):
            part.norm.observe(newest[:, part.where].reshape(-1, len(part.norm.mean)))
