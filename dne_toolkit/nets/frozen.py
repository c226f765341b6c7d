"""An encoder's forward pass without torch. For a few rows, torch's overhead is ten times the arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from .encoder import CLIP, Encoder, Values
from .one_hot import sum_rows

Function = Callable[[np.ndarray], np.ndarray]
_FEW_ROWS = 64
_FAST_MATH = {"reassoc", "contract", "nsz"}  # not all of it, so that a NaN still shows


@njit(cache=True, fastmath=_FAST_MATH, error_model="numpy")
def _linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """x @ weight + bias. It skips the zeros that ReLU left, and takes four inputs at a time."""
    out = np.empty((len(x), len(bias)), np.float32)
    found = np.empty(x.shape[1] + 3, np.int64)
    factors = np.empty(x.shape[1] + 3, np.float32)
    for i in range(len(x)):
        count, total = 0, out[i]
        for k in range(x.shape[1]):
            found[count], factors[count] = k, x[i, k]
            count += int(x[i, k] != 0)
        for k in range(count, count + 3):
            found[k], factors[k] = 0, 0
        for h in range(len(bias)):
            total[h] = bias[h]
        for k in range(0, count, 4):
            a, b, c, d = weight[found[k]], weight[found[k + 1]], weight[found[k + 2]], weight[found[k + 3]]
            p, q, r, s = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
            for h in range(len(bias)):
                total[h] += (p * a[h] + q * b[h]) + (r * c[h] + s * d[h])
    return out


@njit(cache=True, fastmath=_FAST_MATH, error_model="numpy")
def _norm_relu(x: np.ndarray, gain: np.ndarray, bias: np.ndarray, eps: float) -> np.ndarray:
    for i in range(len(x)):
        row, mean, variance = x[i], np.float32(0), np.float32(0)
        for h in range(len(row)):
            mean += row[h]
        mean /= np.float32(len(row))
        for h in range(len(row)):
            variance += (row[h] - mean) * (row[h] - mean)
        scale = np.float32(1 / np.sqrt(variance / len(row) + eps))
        for h in range(len(row)):
            value = (row[h] - mean) * scale * gain[h] + bias[h]
            row[h] = np.float32(0) if value < 0 else value
    return x


@njit(cache=True)
def _standardised(rows: np.ndarray, frames: int, start: int, mean: np.ndarray, gain: np.ndarray) -> np.ndarray:
    out, size = np.empty((len(rows), frames * len(mean)), np.float32), rows.shape[1] // frames
    for i in range(len(rows)):
        for frame in range(frames):
            for j in range(len(mean)):
                value = (np.float32(rows[i, frame * size + start + j]) - mean[j]) * gain[j]
                out[i, frame * len(mean) + j] = min(max(value, -CLIP), CLIP)
    return out


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def freeze_layer(layer: nn.Linear | nn.LayerNorm) -> Function:
    """A LayerNorm comes with the ReLU that follows it in an encoder."""
    weight, bias = _array(layer.weight.t()), _array(layer.bias)
    if isinstance(layer, nn.Linear):
        return lambda x: _linear(x, weight, bias)
    eps = layer.eps
    return lambda x: _norm_relu(x, weight, bias, eps)


def freeze(encoder: Encoder) -> Function | None:
    """The encoder as a function of arrays, good until its parameters change. None with images, or off the CPU."""
    if encoder.bias.device.type != "cpu" or not all(isinstance(part, Values) for part in encoder.dense):
        return None
    bias, frames = _array(encoder.bias), encoder.frames
    codes = (encoder.codes.table, _array(encoder.codes.weight)) if encoder.codes else None
    values = [
        (part.where.start, _array(part.norm.mean), _array(part.norm.gain), _array(part.net.weight.T))
        for part in encoder.dense
        if isinstance(part, Values)
    ]
    layers = [freeze_layer(layer) for layer in encoder.layers if isinstance(layer, nn.Linear | nn.LayerNorm)]

    def forward(rows: np.ndarray) -> np.ndarray:
        x = bias
        for start, mean, gain, weight in values:  # one at most
            x = _linear(_standardised(rows, frames, start, mean, gain), weight, bias)
        if codes:
            x = x + sum_rows(rows, *codes)
        for layer in layers:
            x = layer(x)
        return x

    return forward


class Embedding(nn.Sequential):
    """An encoder and a linear layer. Scoring a few rows, as a wrapper does at every step, goes without torch."""

    def __init__(self, encoder: Encoder, outputs: int) -> None:
        super().__init__(encoder, nn.Linear(encoder.width, outputs))
        self._frozen: tuple[Function | None, Function] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or len(input) > _FEW_ROWS or not input.is_cpu:
            return super().forward(input)
        self._frozen = self._frozen or (freeze(self[0]), freeze_layer(self[1]))  # type: ignore[arg-type]
        encode, project = self._frozen
        return torch.from_numpy(project(encode(input.contiguous().numpy()))) if encode else super().forward(input)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_frozen": None}


def thaw(module: nn.Module) -> None:
    """Call this after the parameters in `module` have changed."""
    for part in module.modules():
        if isinstance(part, Embedding):
            part._frozen = None
