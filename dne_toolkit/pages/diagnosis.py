"""Known ways in which exploration fails, each with the setting to try."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .places import Places
from .record import Record

_COLLAPSED = 0.05  # of the largest entropy
_NARROW = 0.02  # a Gaussian policy's deviation, for actions in [-1, 1]
_STILL_PAID, _STALLED = 0.5, 1.02


class Finding(NamedTuple):
    title: str
    evidence: str
    remedy: str


def diagnose(record: Record, places: Places) -> Iterator[Finding]:
    if record.summary.get("solved") or "return" not in record.curves:
        return
    returns = np.concatenate([curve.values for curve in record.curves["return"].values()])
    wanted = record.settings["reward"]["extrinsic_weight"] != 0
    rewarded = np.ptp(returns) > 1e-9 or returns.max() > 0  # a run may have won every episode that was logged
    target = record.settings["target_return"]
    earlier = max(float(np.median(c.values[: len(c.values) // 4 + 1])) for c in record.curves["return"].values())
    late = max(record.late("return"))
    succeeding = late >= target if target is not None else late > earlier + 0.1 * abs(earlier) or late >= earlier > 0
    if wanted and not rewarded and not succeeding:
        yield Finding(
            "No reward was ever seen",
            f"Every episode returned {returns[0]:g}, so the agents have had nothing to learn the task from.",
            "Run longer with dne resume --steps. Or look harder: --set reward.alpha=0.02, or --set episodic=e3b.",
        )
    if not succeeding:
        yield from _collapse(record)
        yield from _farming(record, places)
    if wanted and rewarded:
        yield from _drowning(record)


def _collapse(record: Record) -> Iterator[Finding]:
    actions = record.run.manifest["policy"]["actions"]
    if actions["kind"] == "box":
        least = len(actions["high"]) * math.log(_NARROW * math.sqrt(2 * math.pi * math.e))
    else:
        least = _COLLAPSED * sum(math.log(high + 1) for high in actions["high"])
    if (losses := record.late("train/entropy_loss")) and -min(losses) < least:
        yield Finding(
            "The policy's entropy collapsed",
            f"It is down to {-min(losses):.2g} while the task is unsolved, so the agents try nothing new.",
            "Start again with --set learner.ent_coef=0.05, or with a lower learner.learning_rate.",
        )


def _drowning(record: Record) -> Iterator[Finding]:
    sizes, worth, lengths = (record.late(name) for name in ("bonus/size", "bonus/reward_size", "length"))
    if not (sizes and worth):
        return
    # A centred bonus mostly cancels out over an episode, and a positive one adds up.
    total = min(sizes) * np.mean(lengths) ** (0.5 if record.settings["reward"]["standardise"] else 1)
    if total > max(worth):
        yield Finding(
            "The bonus drowns the reward",
            f"An episode's bonus comes to about {total:.3g}, and a reward from the env to {max(worth):.3g}.",
            f"Start again with --set reward.alpha={record.settings['reward']['alpha'] * max(worth) / total / 10:.1g}.",
        )


def _farming(record: Record, places: Places) -> Iterator[Finding]:
    scores, agents = list(record.curves.get("bonus/score", {}).values()), list(places.cells)
    episodic = "backend/states" not in record.curves and not any("loss" in name for name in record.curves)
    if not (scores and agents) or episodic or len(scores[0].values) < 4:
        return
    kept = np.mean([curve.late() / max(curve.values[: len(curve.values) // 4].mean(), 1e-30) for curve in scores])
    half, whole = places.covered(agents, 0.5), places.covered(agents, 1)
    if kept > _STILL_PAID and whole <= _STALLED * half and _keeps_finding(record):
        yield Finding(
            "The bonus is being farmed",
            f"Novelty scores are still {kept:.0%} of what they were, but the second half of the run added "
            f"{whole - half} cells to the {half} of the first. Something in the observation changes for free.",
            "Show novelty only what matters with --set reward.keys=NAME, or use --backend parts.",
        )


def _keeps_finding(record: Record) -> bool:
    """With counts, whether new states still arrive. Other backends cannot tell."""
    states = record.curves.get("backend/states", {}).values()
    return all(curve.values[-1] > 1.2 * curve.values[len(curve.values) // 2] for curve in states)
