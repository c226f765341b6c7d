"""Decides which policy is the best so far, and whether it has reached the target."""

import math
from collections.abc import Callable

from ..adapter import Pool
from ..backend import Arrays
from ..envs.stock import StockPool
from ..nets.state import from_arrays
from ..runs.plan import Plan
from ..runs.policy import Policy
from .agent import derive_seed
from .evaluation import FIRST_SEED, Evaluation, play

_SURE = 2.0  # standard errors


def pool_size(plan_has_images: bool) -> int:
    """Envs that draw pictures tend to be heavy: each Doom is a process."""
    return 8 if plan_has_images else 32


class Judge:
    def __init__(self, plan: Plan, policy: Policy, pulse: Callable[[], None]) -> None:
        self._plan, self._policy, self._pulse = plan, policy, pulse
        self._settings, self._target = plan.settings.eval, plan.settings.target_return
        self._size = min(pool_size(bool(plan.blueprint.layout.images)), self._settings.episodes)
        self._seed = FIRST_SEED + derive_seed(plan.settings.seed)
        self._fast: Pool | None = None
        self._stock: Pool | None = None

    def assess(self, arrays: Arrays) -> tuple[Evaluation, bool]:
        """An evaluation, and whether it confirms the target. Only a promising policy gets a long one."""
        from_arrays(self._policy.model.policy, arrays)
        source, wanted = self._plan.source, self._settings.episodes
        if self._fast is None:
            self._fast = source.pool(self._size, self._seed)
            self._stock = self._fast if isinstance(self._fast, StockPool) else None
        result = self._play(self._fast, self._size if self._fast is self._stock else wanted)
        if not self._reaches(result, 0 if self._fast is self._stock else _SURE):
            return result, False
        # The verdict rests on new episodes, as a look that happened to go well would flatter the policy.
        self._stock = self._stock or source.stock_pool(self._size, self._seed)
        result = self._play(self._stock, wanted)
        return result, len(result.returns) >= wanted and self._reaches(result, _SURE)

    def close(self) -> None:
        for pool in {self._fast, self._stock}:
            if pool:
                pool.close()

    def _play(self, pool: Pool, episodes: int) -> Evaluation:
        result = Evaluation([], [])
        for _ in range(math.ceil(episodes / self._size)):
            count = min(self._size, episodes - len(result.returns))
            result += play(self._policy, pool, count, self._settings, self._pulse)
            if not self._reaches(result, 0):
                break
        return result

    def _reaches(self, result: Evaluation, errors: float) -> bool:
        return self._target is not None and result.mean - errors * result.error >= self._target
