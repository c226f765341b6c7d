"""A module's parameters and buffers as named arrays."""

import numpy as np
import torch
from torch import nn


def to_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    """On the CPU these are views: use them before the module trains again."""
    return {name: tensor.cpu().numpy() for name, tensor in module.state_dict().items()}


def from_arrays(module: nn.Module, arrays: dict[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
