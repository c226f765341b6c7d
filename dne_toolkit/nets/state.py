"""A module's or an optimiser's tensors as named arrays."""

from typing import Any

import numpy as np
import torch
from torch import nn


def to_arrays(part: Any) -> dict[str, np.ndarray]:
    """On the CPU these are views: use them before it trains again."""
    state = part.state_dict()
    if not isinstance(part, nn.Module):
        state = {f"{index}/{name}": value for index, entry in state["state"].items() for name, value in entry.items()}
    return {name: torch.as_tensor(value).cpu().numpy() for name, value in state.items()}


def from_arrays(part: Any, arrays: dict[str, np.ndarray]) -> None:
    state: dict[str, Any] = {name: torch.from_numpy(array) for name, array in arrays.items()}
    if not isinstance(part, nn.Module):
        entries: dict[int, Any] = {}
        for key, value in state.items():
            index, name = key.split("/")
            entries.setdefault(int(index), {})[name] = value
        state = part.state_dict() | {"state": entries}
    part.load_state_dict(state)
