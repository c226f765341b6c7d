"""R_i = w_s r(f_i) + w_o sum over j != i of r(f_j), with w_s + (n - 1) w_o = 1."""

import math
from collections.abc import Sequence

import numpy as np

from ..errors import InputError


def own_weight(agents: int, w_s: float | None, w_o: float | None) -> float:
    """w_s, from whichever of the two weights are given."""
    if w_s is None:
        w_s = 1 / agents if w_o is None else 1 - (agents - 1) * w_o
    if w_o is None:
        w_o = (1 - w_s) / max(agents - 1, 1)
    if w_s < -1e-9 or not math.isclose(w_s + (agents - 1) * w_o, 1, abs_tol=1e-6):
        raise InputError(
            f"reward.own_weight + (agents - 1) * reward.peer_weight must be 1 with neither below 0, "
            f"but with {agents} agent{'s' * (agents > 1)} they are {w_s:g} and {w_o:g}"
        )
    return max(w_s, 0.0)


def mix(own: np.ndarray, peers: Sequence[np.ndarray], w_s: float, agents: int) -> np.ndarray:
    """(batch,) scores. `peers` holds those that have published; the weights in use still sum to 1."""
    if not peers:
        return own
    w_o = (1 - w_s) / (agents - 1)
    return (w_s * own + w_o * sum(peers)) / (w_s + w_o * len(peers))
