"""What a run does unless told otherwise. It depends on the kind of spaces, never on an env's id."""

import os

from ..encoding.actions import Actions
from ..encoding.layout import Layout
from .config import Config, overlay

DEFAULT_ENV = "MiniGrid-KeyCorridorS3R3-v0"
DEFAULT_TARGET = 0.85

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
    "reward": {"extrinsic_weight": 0, "relative": False},
    "team": {"merge": False},
}
PRESETS = {"paper": _PAPER, "coverage": _COVERAGE}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_spaces(layout: Layout, actions: Actions) -> Config:
    config: Config = {
        "agents": 2 if cores() <= 2 else 3,
        "backend": {"name": "count"},
        "episodic": {"name": "none"},
        "learner": {"name": "ppo"},
    }
    learner: Config
    if layout.images:  # envs and networks are slow, so few envs do
        learner = {"envs": 8, "n_steps": 128, "batch_size": 256, "n_epochs": 3}
    elif layout.exact == layout.size:
        config["episodic"] = {"name": "parts"}
        learner = {
            "envs": 64, "n_steps": 32, "batch_size": 512, "n_epochs": 3, "learning_rate": 2e-3, "clip_range": 0.3,
            "ent_coef": 0.03, "vf_coef": 0.15, "gamma": 0.98, "gae_lambda": 0.9, "recall": True,
            "entropy_floor": 0.5,
        }  # fmt: skip
    else:
        learner = {"envs": 32, "n_steps": 64, "batch_size": 256, "n_epochs": 4, "width": 64, "shared": False}
    if actions.kind == "box":
        learner["ent_coef"] = 0
    return overlay(config, {"learner": learner})
