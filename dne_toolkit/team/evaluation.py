"""Playing whole episodes to measure a policy by the env's own reward."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..adapter import Pool
from ..errors import NotFiniteError
from ..runs.policy import Policy, State
from ..settings import EvalSettings

FIRST_SEED = 2**30  # above every training seed


@dataclass(frozen=True)
class Evaluation:
    returns: list[float]
    lengths: list[int]

    @property
    def mean(self) -> float:
        return float(np.mean(self.returns))

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        count = len(self.returns)
        return float(np.std(self.returns, ddof=1)) / math.sqrt(count) if count > 1 else 0.0

    def __add__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(self.returns + other.returns, self.lengths + other.lengths)

    def summary(self) -> dict[str, float]:
        return {
            "return": self.mean,
            "error": self.error,
            "episodes": len(self.returns),
            "length": float(np.mean(self.lengths)),
            "rewarded": float(np.mean(np.array(self.returns) > 0)),
        }


def pool_size(policy: Policy, episodes: int) -> int:
    """Envs that draw pictures tend to be heavy: each Doom is a process."""
    return min(8 if policy.blueprint.layout.images else 32, episodes)


def play(
    policy: Policy, pool: Pool, size: int, episodes: int, settings: EvalSettings,
    pulse: Callable[[], None] = lambda: None, worthwhile: Callable[[Evaluation], bool] = lambda _: True,
) -> Evaluation:  # fmt: skip
    """Play in rounds of `size` envs, while the result so far is `worthwhile`. `pulse` is called before each step."""
    result = _round(policy, pool, min(size, episodes), settings, pulse)
    while (missing := episodes - len(result.returns)) > 0 and worthwhile(result):
        result += _round(policy, pool, min(size, missing), settings, pulse)
    return result


def _round(policy: Policy, pool: Pool, episodes: int, settings: EvalSettings, pulse: Callable[[], None]) -> Evaluation:
    """One episode in each of the pool's first envs, to its end: taking the first to finish would favour short ones."""
    ids, layout = np.arange(episodes), policy.blueprint.layout
    returns, lengths = np.zeros(episodes), np.zeros(episodes, int)
    rows = layout.rows(pool.reset(ids), episodes)
    state: State | None = None
    for _ in range(settings.max_steps):
        pulse()
        masks = None
        if policy.blueprint.learner.cls.needs_masks:
            masks = np.array([pool.envs[i].get_wrapper_attr("action_masks")() for i in ids])  # type: ignore[attr-defined]
        state = policy.act(rows, state, settings.deterministic, masks)
        observations, rewards, terminated, truncated = pool.step(policy.blueprint.actions.for_env(state.actions), ids)
        returns[ids] += rewards
        lengths[ids] += 1
        rows, going = layout.rows(observations, len(ids)), ~(terminated | truncated)
        if not going.all():
            ids, rows, state = ids[going], rows[going], state.of(going)
        if not len(ids):
            break
    if not np.isfinite(returns).all():
        raise NotFiniteError("a reward from the env is NaN or infinite")
    return Evaluation(returns.tolist(), lengths.tolist())
