"""The factor in [0, 1] by which alpha_0 falls as an agent succeeds."""

import math
from dataclasses import dataclass

from ..settings import RewardSettings


def adaptive(discounted_returns: float, limit: float) -> float:
    """max(1 - (sum_j phi^(N - j) Return_j) / U, 0), and at most 1 for negative returns."""
    return min(max(1 - discounted_returns / limit, 0.0), 1.0)


def linear(episodes: float, limit: float) -> float:
    """max(1 - N / U, 0)"""
    return max(1 - episodes / limit, 0.0)


@dataclass
class Returns:
    """What decay needs to know of an agent's finished episodes."""

    episodes: float = 0.0
    discounted: float = 0.0  # sum_j phi^(N - j) Return_j
    worst: float = math.inf
    best: float = -math.inf

    def add(self, episode_return: float, phi: float) -> None:
        self.episodes += 1
        self.discounted = phi * self.discounted + episode_return
        self.worst, self.best = min(self.worst, episode_return), max(self.best, episode_return)

    def factor(self, settings: RewardSettings) -> float:
        limit, phi = settings.decay_limit, settings.phi
        if settings.decay == "none" or not self.episodes:
            return 1.0
        if limit is not None:
            return linear(self.episodes, limit) if settings.decay == "linear" else adaptive(self.discounted, limit)
        # U = R* / (1 - phi), with returns counted from the worst one if that is negative.
        floor = min(self.worst, 0.0)
        span = (self.best if settings.best_return is None else settings.best_return) - floor
        if settings.best_return is None and self.best == self.worst:
            return 1.0  # every episode paid the same, so nothing has been found
        if span <= 0:
            return 0.0  # even the worst episode was good enough
        return adaptive(self.discounted - floor * (1 - phi**self.episodes) / (1 - phi), span / (1 - phi))
