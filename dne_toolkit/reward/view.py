"""The part of an observation that novelty sees."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from ..encoding import trees
from ..encoding.layout import Layout
from ..errors import InputError

_MAX_SIDE = 48  # novelty needs fewer pixels than control does


class View:
    """Rows from the observation's `keys`, or from what `features` makes of the observation.

    `features` is a function of one observation, or a torch module of a float batch.
    """

    def __init__(self, space: gym.Space, keys: Sequence[str] | None, features: Callable | None) -> None:
        self._features = features
        if features is not None:
            sample = self._apply([deepcopy(space).sample()])[0]  # a copy keeps the user's random stream
            if sample.dtype.kind not in "biuf":
                raise InputError(f"`features` must return numbers, but returned {sample!r}")
            if sample.dtype.kind == "f":
                space = gym.spaces.Box(-np.inf, np.inf, sample.shape)
            else:
                limits = np.iinfo(np.uint8 if sample.dtype == bool else sample.dtype)
                space = gym.spaces.Box(limits.min, limits.max, sample.shape, limits.dtype.type)
            keys = None
        self.layout = Layout.of(space, keys, _MAX_SIDE)

    def one(self, observation: Any) -> np.ndarray:
        return self.layout.rows(observation if self._features is None else self._apply([observation]), 1)

    def batch(self, observations: Any, count: int) -> np.ndarray:
        if self._features is not None:
            observations = self._apply([trees.take(observations, i) for i in range(count)])
        return self.layout.rows(observations, count)

    def _apply(self, observations: list[Any]) -> np.ndarray:
        assert self._features is not None
        if not isinstance(self._features, torch.nn.Module):
            return np.array([self._features(observation) for observation in observations])
        device = next((parameter.device for parameter in self._features.parameters()), None)
        with torch.no_grad():
            batch = torch.as_tensor(np.array(observations), dtype=torch.float32, device=device)
            return self._features(batch).cpu().numpy()
