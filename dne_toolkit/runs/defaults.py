"""What a run does unless told otherwise. It depends on the kind of spaces, never on an env's id."""

import os

from ..encoding.layout import Layout
from .config import Config

DEFAULT_ENV = "MiniGrid-KeyCorridorS3R3-v0"
DEFAULT_TARGET = 0.85
DEFAULT_LEARNER = "ppo"

_PAPER: Config = {
    "agents": 3,
    "backend": {"name": "count"},
    "episodic": {"name": "none"},
    "reward": {"alpha": 0.1, "relative": False, "standardise": False, "decay_limit": 42},
    "learner": {
        "envs": 1, "n_steps": 2048, "n_epochs": 4, "batch_size": 256, "gamma": 0.99, "gae_lambda": 0.95,
        "learning_rate": 3e-4, "anneal_updates": 10_000, "max_grad_norm": 1.0, "network": "paper", "shared": True,
        # The paper gives none of these, so they are PPO's usual ones, with the recipe's additions off.
        "clip_range": 0.2, "ent_coef": 0.01, "vf_coef": 0.5,
        "entropy_floor": 0, "imitation": 0, "recall": False, "scale_rewards": False,
    },
    "team": {"share_wins": False, "merge": False},
}  # fmt: skip
PAPER_OWN_WEIGHT = 0.07
_COVERAGE: Config = {
    "track_states": True,
    "target_return": None,
    "episodic": {"name": "none"},
    "reward": {"extrinsic_weight": 0, "relative": False, "mix": "least"},
    "team": {"merge": False},
}
PRESETS = {"paper": _PAPER, "coverage": _COVERAGE}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_observations(layout: Layout) -> Config:
    return {
        "agents": 2 if cores() <= 2 else 3,
        "backend": {"name": "count"},
        "episodic": {"name": "parts" if layout.exact == layout.size else "none"},
    }
