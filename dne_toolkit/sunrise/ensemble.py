"""The three parts of SUNRISE. The first axis of every tensor runs over the ensemble."""

import math

import numpy as np
import torch
from torch import Tensor


def spread(q: Tensor) -> Tensor:
    """The standard deviation over the first axis. torch's own is slow across a short axis."""
    return (q - q.mean(0)).square().mean(0).sqrt()


def backup_weights(next_q: Tensor, temperature: float) -> Tensor:
    """(batch,) sigmoid(-T * std) + 0.5, from the target critics' (critics, batch) values at s'."""
    return torch.sigmoid(-temperature * spread(next_q)) + 0.5


def ucb_choice(q: Tensor, ucb: float) -> Tensor:
    """(batch,) The candidate with the highest mean + lambda * std, from (critics, batch, candidates) values."""
    return (q.mean(0) + ucb * spread(q)).argmax(-1)


def bootstrap_masks(count: int, members: int, beta: float) -> np.ndarray:
    """(count, members) Bernoulli(beta) draws. A transition that no member drew goes to one at random."""
    masks = np.random.random((count, members)) < beta
    unseen = np.flatnonzero(~masks.any(1))
    masks[unseen, np.random.randint(members, size=len(unseen))] = True
    return masks


def own_transitions(masks: Tensor) -> Tensor:
    """(members, count) Places in the batch that hold all of each member's transitions, padded with others.

    Computing on these alone saves the work that the (members, batch) `masks` would discard. The count
    is rounded up, as each new shape of a product costs a new kernel.
    """
    count = 16 * math.ceil(max(int(masks.sum(1).max()), 1) / 16)
    return masks.argsort(dim=1, descending=True, stable=True)[:, :count]


def masked_mean(losses: Tensor, masks: Tensor) -> Tensor:
    """The sum over members of each one's mean loss on its own transitions. Both are (members, batch)."""
    return ((losses * masks).sum(1) / masks.sum(1).clamp(min=1)).sum()
