"""A linear layer over one-hot codes that never builds the one-hot vectors."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn import functional


@njit(cache=True, inline="always")
def _active(row: np.ndarray, table: np.ndarray, found: np.ndarray) -> int:
    """Write the weight rows that `row` selects into `found`, and return their number."""
    count = 0
    for j in range(table.shape[1]):
        code = min(np.int64(row[table[0, j]]), table[2, j])  # clipped: envs do step outside their spaces
        found[count] = table[1, j] + code - 1
        count += int(code > 0)
    return count


@njit(cache=True, fastmath=True)
def sum_rows(rows: np.ndarray, table: np.ndarray, weight: np.ndarray) -> np.ndarray:
    width = weight.shape[1]
    out = np.zeros((len(rows), width), np.float32)
    found = np.empty(table.shape[1], np.int64)
    for i in range(len(rows)):
        count = _active(rows[i], table, found)
        total = out[i]
        for k in range(0, count - 3, 4):  # four at a time: a quarter of the loads and stores of `total`
            a, b, c, d = weight[found[k]], weight[found[k + 1]], weight[found[k + 2]], weight[found[k + 3]]
            for h in range(width):
                total[h] += (a[h] + b[h]) + (c[h] + d[h])
        for k in range(count - count % 4, count):
            a = weight[found[k]]
            for h in range(width):
                total[h] += a[h]
    return out


@njit(cache=True, fastmath=True)
def _backward(rows: np.ndarray, table: np.ndarray, upstream: np.ndarray, gradient: np.ndarray) -> None:
    found = np.empty(table.shape[1], np.int64)
    for i in range(len(rows)):
        source = upstream[i]
        for k in range(_active(rows[i], table, found)):
            target = gradient[found[k]]
            for h in range(len(source)):
                target[h] += source[h]


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: np.ndarray, table: np.ndarray) -> Tensor:
        ctx.rows, ctx.table, ctx.shape = rows, table, weight.shape
        return torch.from_numpy(sum_rows(rows, table, weight.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        gradient = torch.zeros(ctx.shape)
        _backward(ctx.rows, ctx.table, upstream.contiguous().numpy(), gradient.numpy())
        return gradient, None, None


class OneHotLinear(nn.Module):
    """Sums one weight row per code in `columns`. Class 0 has none: the next layer's bias stands for it."""

    def __init__(self, columns: np.ndarray, classes: np.ndarray, width: int) -> None:
        super().__init__()
        highest = classes - 1
        self.table = np.stack([columns, np.cumsum(highest) - highest, highest])
        self.weight = nn.Parameter(torch.randn(max(int(highest.sum()), 1), width) / len(columns) ** 0.5)

    def forward(self, rows: Tensor) -> Tensor:
        if rows.device.type != "cpu":
            return self.portable(rows)
        array = rows.contiguous().numpy()
        if torch.is_grad_enabled() and self.weight.requires_grad:
            return _SumRows.apply(self.weight, array, self.table)
        return torch.from_numpy(sum_rows(array, self.table, self.weight.detach().numpy()))

    def portable(self, rows: Tensor) -> Tensor:
        """The same sum in torch alone, for any device."""
        columns, starts, highest = torch.as_tensor(self.table, device=rows.device)
        codes = torch.minimum(rows[:, columns].long(), highest)
        chosen = (starts + codes - 1).clamp(0, len(self.weight) - 1)
        present = (codes > 0).float()
        return functional.embedding_bag(chosen, self.weight, mode="sum", per_sample_weights=present)
