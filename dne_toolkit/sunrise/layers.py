"""Layers that hold every member's weights in one tensor. Activations are (members, batch, units)."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..encoding.layout import Layout, Leaf

_FEW_ROWS = 16  # below this, converting the weights costs more than the product saves


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 on CPUs that multiply it natively, several times faster than float32."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


class Linear(nn.Module):
    """Initialised as nn.Linear is. It multiplies in `dtype`, and its weights stay float32.

    The `last` layer of a network gives float32: bfloat16 would round a value of 300 to an even number.
    """

    def __init__(self, members: int, inputs: int, outputs: int, last: bool = False) -> None:
        super().__init__()
        self.last, self.dtype, bound = last, torch.float32, inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        """`x` may have one member, which then stands for all."""
        return self._affine(x, self.weight, self.bias, self.last)

    def _affine(self, x: Tensor, weight: Tensor, bias: Tensor, exact: bool = False) -> Tensor:
        dtype = self.dtype if x.shape[1] >= _FEW_ROWS else torch.float32
        x, weight = x.to(dtype), weight.to(dtype)
        if len(x) < len(weight):
            wide = torch.addmm(bias.to(dtype).flatten(), x[0], weight.transpose(0, 1).flatten(1))
            return wide.unflatten(1, (len(weight), -1)).transpose(0, 1).contiguous()
        if dtype == torch.float32 and weight.shape[2] == 1:  # on AMD, MKL takes 5 times as long for one column
            return (x * weight.mT).sum(2, keepdim=True) + bias
        if not exact or dtype == torch.float32:
            return torch.baddbmm(bias.to(dtype), x, weight)
        rounded = x @ weight
        with torch.no_grad():  # sums are kept in float32 until the end, so this is what rounding took away
            rest = torch.baddbmm(rounded, x, weight, beta=-1)
        return bias + rounded + rest


class NoisyLinear(Linear):
    """Factorised Gaussian noise on the weights (Fortunato et al., 2018), drawn anew in each training-mode call."""

    def __init__(self, members: int, inputs: int, outputs: int, sigma: float, last: bool = False) -> None:
        super().__init__(members, inputs, outputs, last)
        self.weight_sigma = nn.Parameter(torch.full_like(self.weight, sigma / math.sqrt(inputs)))
        self.bias_sigma = nn.Parameter(torch.full_like(self.bias, sigma / math.sqrt(outputs)))

    def forward(self, x: Tensor) -> Tensor:
        mean = super().forward(x)
        if not self.training:
            return mean
        members, *sides = self.weight.shape
        noise = torch.randn(members, 1, sum(sides), device=x.device)
        before, after = (noise.sign() * noise.abs().sqrt()).split(sides, 2)
        # The same as perturbing the weights by the outer product, without building it.
        return mean.addcmul(self._affine(x * before, self.weight_sigma, self.bias_sigma), after)


def mlp(members: int, inputs: int, width: int, outputs: int) -> nn.Sequential:
    hidden = [Linear(members, inputs, width), nn.ReLU(True), Linear(members, width, width), nn.ReLU(True)]
    return nn.Sequential(*hidden, Linear(members, width, outputs, last=True))


class Convolutions(nn.Module):
    """Two convolutions of 32 and 64 channels whose stride is their size: 5 for an image of 84 pixels.

    Such patches do not overlap, so each convolution is one batched product. Rows and columns are
    sampled evenly to a whole number of patches, so that no edge of the image is left unseen.
    """

    pixels: Tensor

    def __init__(self, members: int, where: slice, leaf: Leaf, layout: Layout, frames: int) -> None:
        super().__init__()
        shape = leaf.image_shape
        size = math.isqrt(min(shape[1:]) // 3)
        columns = np.arange(frames * layout.size).reshape(frames, -1)[:, where].reshape(-1, *shape[1:])
        ys, xs = (np.linspace(0, side - 1, side // size**2 * size**2).round().astype(int) for side in shape[1:])
        patches = columns[:, ys][:, :, xs].reshape(len(columns), -1, size, size, len(xs) // size**2, size, size)
        order = patches.transpose(1, 4, 2, 5, 0, 3, 6).ravel()
        self.register_buffer("pixels", torch.from_numpy(order), persistent=False)
        self.first = Linear(members, len(columns) * size**2, 32)
        self.second = Linear(members, 32 * size**2, 64)
        self.outputs = 64 * len(ys) * len(xs) // size**4
        self._scale = 1 / 255 if leaf.dtype == "uint8" else 1.0

    def forward(self, rows: Tensor) -> Tensor:
        x = rows.gather(1, self.pixels.expand(len(rows), -1)).to(self.first.dtype).mul_(self._scale)[None]
        for layer in (self.first, self.second):
            x = layer(x.view(len(x), -1, layer.weight.shape[1])).relu_()
        return x.view(len(x), len(rows), -1)


class Reader(nn.Module):
    """(batch, frames * layout.size) rows -> (members, batch, outputs): one-hot codes, values and image features."""

    highest: Tensor

    def __init__(self, members: int, layout: Layout, frames: int) -> None:
        super().__init__()
        self._members, self._layout, self._frames = members, layout, frames
        self.register_buffer("highest", torch.from_numpy(layout.classes - 1), persistent=False)
        leaves = zip(layout.images, (leaf for leaf in layout.leaves if leaf.kind == "image"), strict=True)
        images = [Convolutions(members, where, leaf, layout, frames) for (where, _), leaf in leaves]
        self.images = nn.ModuleList(images)
        self._classes = int(layout.classes.sum())
        plain = self._classes + layout.values.stop - layout.values.start
        self.outputs = frames * plain + sum(image.outputs for image in images)

    def forward(self, rows: Tensor) -> Tensor:
        frames = rows.view(len(rows), self._frames, -1)
        parts = [frames[:, :, self._layout.values].float()]
        if self._classes:
            codes = frames[:, :, self._layout.codes].long().clamp(min=0).minimum(self.highest)
            places = codes + (self.highest + 1).cumsum(0) - self.highest - 1
            # With a mean square of 1, as the layers' initial weights assume. Smaller, and all states would look alike.
            zeros = torch.zeros(*places.shape[:2], self._classes, device=rows.device)
            parts.append(zeros.scatter_(2, places, math.sqrt(self._classes / len(self.highest))))
        plain = torch.cat(parts, 2).flatten(1).expand(self._members, -1, -1)
        return torch.cat([plain, *(image(rows) for image in self.images)], 2) if self.images else plain


def shifted(rows: Tensor, layout: Layout, frames: int, reach: int) -> Tensor:
    """Rows whose images have each moved by up to `reach` pixels, all frames alike."""
    rows, batch = rows.clone(), torch.arange(len(rows))
    for where, (_, height, width) in layout.images:
        images = rows.view(len(rows), frames, -1)[:, :, where]
        padded = functional.pad(images.reshape(len(rows), -1, height, width), [reach] * 4, "replicate")
        down, right = torch.randint(2 * reach + 1, (2, len(rows)))
        images[:] = padded.unfold(2, height, 1).unfold(3, width, 1)[batch, :, down, right].view(images.shape)
    return rows
