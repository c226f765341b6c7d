"""Running statistics that put scores and rewards on one scale."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from numba import njit

CLIP = 5.0  # deviations
_HORIZON = 20_000  # samples; scores fall as a backend learns, so old ones must be forgotten
_STEPS_OF_DENSE_REWARD = 10


@dataclass
class Moments:
    """The mean and deviation of recent samples; 0 and 1 before the first."""

    count: float = 0.0
    mean: float = 0.0
    variance: float = 1.0

    def update(self, samples: np.ndarray, horizon: float = _HORIZON) -> None:
        self.count = min(self.count + len(samples), max(horizon, len(samples)))
        share = len(samples) / self.count
        shift = float(samples.mean(dtype=np.float64)) - self.mean
        variance = float(samples.var(dtype=np.float64))
        self.variance += share * (variance - self.variance) + share * (1 - share) * shift**2
        self.mean += share * shift

    def state(self) -> dict[str, np.ndarray]:
        return {"moments": np.array(astuple(self))}

    def load_state(self, state: dict[str, np.ndarray]) -> None:
        self.count, self.mean, self.variance = state["moments"].tolist()

    @property
    def deviation(self) -> float:
        # The floor keeps a constant score from turning its rounding error into a bonus.
        return math.sqrt(self.variance) + 1e-4 * abs(self.mean) + 1e-30


@njit(cache=True)
def standardise(scores: np.ndarray, mean: float, deviation: float, weight: float) -> np.ndarray:
    """weight * clip((scores - mean) / deviation, -CLIP, CLIP)"""
    out = np.empty(len(scores))
    for i in range(len(scores)):
        out[i] = weight * min(max((scores[i] - mean) / deviation, -CLIP), CLIP)
    return out


@dataclass
class RewardSize:
    """What the env's rewards are worth: the largest one, or ten ordinary ones. 1 until any."""

    steps: float = 0.0
    total: float = 0.0
    largest: float = 0.0

    def update(self, rewards: np.ndarray) -> None:
        sizes = np.abs(rewards)
        self.steps += len(sizes)
        self.total += float(sizes.sum())
        self.largest = max(self.largest, float(sizes.max()))

    @property
    def value(self) -> float:
        return max(self.largest, _STEPS_OF_DENSE_REWARD * self.total / self.steps) if self.largest else 1.0
