"""Choosing a rollout's actions, with no torch where the policy allows it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba import njit
from stable_baselines3.common.distributions import CategoricalDistribution, DiagGaussianDistribution

from ..nets.frozen import freeze, freeze_layer
from .policy import RowFeatures, RowPolicy

Actor = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""From observations to actions, values (envs, 1) and log-probabilities."""


@njit(cache=True)
def _categorical(logits: np.ndarray, draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    actions, log_probs = np.zeros(len(logits), np.int64), np.empty(len(logits), np.float32)
    below = np.empty(logits.shape[1])
    for i in range(len(logits)):
        largest, total = logits[i].max(), 0.0
        for choice in range(len(below)):
            total += np.exp(logits[i, choice] - largest)
            below[choice] = total
        for choice in range(len(below) - 1):
            actions[i] += below[choice] <= draws[i] * total
        log_probs[i] = logits[i, actions[i]] - largest - np.log(total)
    return actions, log_probs


def _sampler(policy: Any) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None:
    if isinstance(policy.action_dist, CategoricalDistribution):
        return lambda logits: _categorical(logits, np.random.random(len(logits)))
    if not isinstance(policy.action_dist, DiagGaussianDistribution):
        return None
    log_std = policy.log_std.detach().numpy()
    std, constant = np.exp(log_std), -log_std.sum() - len(log_std) * math.log(2 * math.pi) / 2

    def gaussian(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        noise = np.random.standard_normal(means.shape).astype(np.float32)
        return means + std * noise, constant - (noise * noise).sum(1) / 2

    return gaussian


def _compiled(policy: Any) -> Actor | None:
    unchanged = isinstance(policy, RowPolicy) and type(policy).forward is RowPolicy.forward
    plain = unchanged and not policy.net_arch and isinstance(policy.features_extractor, RowFeatures)
    if not (plain and (actor := freeze(policy.pi_features_extractor.encoder)) and (sample := _sampler(policy))):
        return None
    critic = None if policy.share_features_extractor else freeze(policy.vf_features_extractor.encoder)
    action_head, value_head = freeze_layer(policy.action_net), freeze_layer(policy.value_net)

    def act(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        features = actor(rows)
        actions, log_probs = sample(action_head(features))
        return actions, value_head(critic(rows) if critic else features), log_probs

    return act


def actor_of(policy: Any) -> Actor:
    """Good until the policy's parameters change."""

    @torch.no_grad()
    def act(observations: np.ndarray) -> Any:
        return tuple(part.cpu().numpy() for part in policy(torch.from_numpy(observations).to(policy.device)))

    return _compiled(policy) or act
