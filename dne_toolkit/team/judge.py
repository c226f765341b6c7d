"""Decides when to evaluate a policy, and whether it has reached the target."""

from collections.abc import Callable

from ..adapter import Pool
from ..backend import Arrays
from ..nets.state import from_arrays
from ..runs.plan import Plan
from ..runs.policy import Policy
from .agent import derive_seed
from .evaluation import FIRST_SEED, Evaluation, play, pool_size

SURE = 2.0  # standard errors
# Evaluation takes cores from the agents, so after one the supervisor rests this many times as long.
_REST, _REST_NEAR_TARGET, _REST_AT_TARGET = 20, 3, 0.5
_FIRST_EVALUATION_SECONDS = 10


def rest(took: float, recent_return: float, target: float | None) -> float:
    """Seconds from an evaluation that `took` so long to the next."""
    if target is None or recent_return < target - 0.05 * abs(target):
        return max(_REST * took, _FIRST_EVALUATION_SECONDS)
    return took * (_REST_AT_TARGET if recent_return >= target else _REST_NEAR_TARGET)


class Judge:
    def __init__(self, plan: Plan, policy: Policy, pulse: Callable[[], None]) -> None:
        self._plan, self._policy, self._pulse = plan, policy, pulse
        self._settings, self._target = plan.settings.eval, plan.settings.target_return
        self._size = pool_size(policy, self._settings.episodes)
        self._seed = FIRST_SEED + derive_seed(plan.settings.seed)
        self._pools: dict[bool, Pool] = {}

    def assess(self, arrays: Arrays, last: bool) -> tuple[Evaluation, bool]:
        """An evaluation, and whether it confirms the target. Only a promising policy gets a long one."""
        from_arrays(self._policy.model.policy, arrays)
        wanted = self._settings.episodes
        if self._plan.source.has_fast_engine and not last:
            result = self._play(self._pool(fast=True), wanted)
            promising = self._reaches(result, SURE)
        else:
            result = self._play(self._pool(fast=False), self._size)
            promising = self._reaches(result, 0)
        if not promising:
            return result, False
        # The verdict rests on new episodes, as a look that happened to go well would flatter the policy.
        result = self._play(self._pool(fast=False), wanted)
        return result, len(result.returns) >= wanted and self._reaches(result, SURE)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _pool(self, fast: bool) -> Pool:
        if fast not in self._pools:
            source = self._plan.source
            self._pools[fast] = (source.pool if fast else source.stock_pool)(self._size, self._seed)
        return self._pools[fast]

    def _play(self, pool: Pool, episodes: int) -> Evaluation:
        return play(
            self._policy,
            pool,
            self._size,
            episodes,
            self._settings,
            self._pulse,
            lambda so_far: self._reaches(so_far, 0),
        )

    def _reaches(self, result: Evaluation, errors: float) -> bool:
        return self._target is not None and result.mean - errors * result.error >= self._target
