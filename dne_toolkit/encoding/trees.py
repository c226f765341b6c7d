"""Batches of nested observations: dicts and tuples whose leaves have a leading batch axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def stack(items: Sequence[Any]) -> Any:
    first = items[0]
    if isinstance(first, dict):
        return {key: stack([item[key] for item in items]) for key in first}
    if isinstance(first, tuple):
        return tuple(stack(part) for part in zip(*items, strict=True))
    return np.array(items, dtype=object if isinstance(first, str) else None)


def take(batch: Any, index: int) -> Any:
    """A copy of one observation of the batch."""
    if isinstance(batch, dict):
        return {key: take(part, index) for key, part in batch.items()}
    # Gymnasium batches text as a tuple of strings.
    if isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(take(part, index) for part in batch)
    item = batch[index]
    return item.copy() if isinstance(item, np.ndarray) else item


def put(batch: Any, indices: np.ndarray, items: Any) -> None:
    if isinstance(batch, dict):
        for key, part in batch.items():
            put(part, indices, items[key])
    elif isinstance(batch, tuple):
        for part, item in zip(batch, items, strict=True):
            put(part, indices, item)
    else:
        batch[indices] = items
