"""Sums over time for a rollout. All arrays are (steps, envs)."""

import numpy as np
from numba import njit


@njit(cache=True)
def advantages(
    rewards: np.ndarray, values: np.ndarray, dones: np.ndarray, last_values: np.ndarray, gamma: float, lam: float
) -> np.ndarray:
    """Generalised advantage estimates. `dones[t]` says that step t ended its episode."""
    out = np.empty_like(rewards)
    for env in range(rewards.shape[1]):
        following, total = last_values[env], 0.0
        for t in range(len(rewards) - 1, -1, -1):
            carry = 0.0 if dones[t, env] else gamma
            total = rewards[t, env] + carry * following - values[t, env] + carry * lam * total
            out[t, env], following = total, values[t, env]
    return out


@njit(cache=True)
def running_returns(rewards: np.ndarray, dones: np.ndarray, totals: np.ndarray, gamma: float) -> np.ndarray:
    """The discounted sum of each env's rewards so far in its episode. `totals` carries it between calls."""
    out = np.empty_like(rewards)
    for t in range(len(rewards)):
        for env in range(rewards.shape[1]):
            out[t, env] = totals[env] = gamma * totals[env] + rewards[t, env]
            if dones[t, env]:
                totals[env] = 0.0
    return out
