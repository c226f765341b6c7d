"""One agent: a learner on its own envs, inside the wrapper."""

import copy
import math
import threading
import time
import traceback
from contextlib import closing
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from ..board.protocol import Seat
from ..board.shared import Board
from ..envs.batch import BatchEnv
from ..errors import DneError, NotFiniteError
from ..nets.state import to_arrays
from ..reward.engine import RewardEngine
from ..runs.plan import Plan
from ..wrappers.sb3 import VecDivideAndExplore
from . import messages
from .coverage import Tracker
from .sharing import MergedUpdates, SharedWins

_REPORT_SECONDS = 0.1
_RECENT_STEPS, _RECENT_EPISODES = 4096, 24


def derive_seed(*path: int) -> int:
    """A seed below 2^30, far from every other. Evaluation seeds start at 2^30, so they are always fresh."""
    return int(np.random.SeedSequence(path).generate_state(1)[0] % (2**30 - 2**17))


@dataclass(frozen=True)
class Job:
    plan: Plan
    board: Board
    slot: int
    threads: int

    def run(self, stop: threading.Event) -> bool:
        """Train until the budget is spent or `stop` is set. A failure goes on the board and returns False."""
        with closing(self.board.join(self.slot)) as seat:
            try:
                self._train(seat, stop)
            except BaseException as error:
                text = str(error) if isinstance(error, DneError) else f"\n{traceback.format_exc()}"
                messages.send(seat, messages.FAILURE, {"text": text})
                return False
        return True

    def _train(self, seat: Seat, stop: threading.Event) -> None:
        plan, settings, blueprint = self.plan, self.plan.settings, self.plan.blueprint
        torch.set_num_threads(self.threads)
        torch.set_flush_denormal(True)  # Adam's moments for rare inputs decay into denormals, which are slow
        torch.distributions.Distribution.set_default_validate_args(False)
        seed, envs = derive_seed(settings.seed, self.slot), blueprint.learner.settings.envs
        together = settings.agents > 1 and not settings.team.independent
        merge = together and settings.team.merge
        source = plan.source
        pool = source.pool(envs, seed)
        with closing(BatchEnv(pool, envs, source.observation_space, source.action_space)) as batch:
            engine = plan.engine(seat if together else None, seed)
            wrapped = VecDivideAndExplore(batch, engine, deferred=blueprint.learner.cls.settles_bonus)
            model = blueprint.build(blueprint.rows(wrapped), settings.seed if merge else seed, settings.device)
            model.set_random_seed(seed)
            model.set_logger(Logger(None, []))
            exchanges: list[Any] = [MergedUpdates(seat, model.policy)] if merge else []
            imitation = getattr(model, "imitation", None)
            if together and settings.team.share_wins and imitation is not None:
                exchanges.append(SharedWins(seat, imitation))
            if settings.track_states:
                tracker = Tracker(seat, source, pool, engine.view)
                batch.watch = tracker.watch
                exchanges.append(tracker)
            budget = max(settings.steps // settings.agents // envs, 1) * envs
            learner = blueprint.learner.cls(blueprint.learner.settings)
            member = _Member(seat, batch, engine, exchanges, budget, stop)
            others = [copy.copy(given) if isinstance(given, BaseCallback) else given() for given in plan.callbacks]
            model.learn(budget, [*learner.callbacks(), member, *others], log_interval=None)  # type: ignore[arg-type]


class _Member(BaseCallback):
    """Ties a learner to its team: it exchanges and reports between updates, and stops when told to."""

    def __init__(
        self,
        seat: Seat,
        batch: BatchEnv,
        engine: RewardEngine,
        exchanges: list[Any],
        budget: int,
        stop: threading.Event,
    ) -> None:
        super().__init__()
        self._seat, self._batch, self._engine = seat, batch, engine
        self._exchanges, self._budget, self._stop = exchanges, budget, stop
        self._updated, self._reported = False, -math.inf

    def _on_training_start(self) -> None:
        self._began = time.monotonic()

    def _on_rollout_start(self) -> None:
        if self._updated:
            self._check_policy()
            for exchange in self._exchanges:
                exchange.exchange()
        self._updated = False
        if time.monotonic() - self._reported >= _REPORT_SECONDS:
            self._report()

    def _on_step(self) -> bool:
        # The budget's last step may complete a rollout, which is then still worth its update.
        completes = self.n_calls % getattr(self.model, "n_steps", 1) == 0
        return not self._stop.is_set() and (self.num_timesteps < self._budget or completes)

    def _on_rollout_end(self) -> None:
        self._updated = True

    def _on_training_end(self) -> None:
        self._updated, self._reported = True, -math.inf
        self._on_rollout_start()

    def _check_policy(self) -> None:
        if not math.isfinite(sum(float(p.detach().sum()) for p in self.model.policy.parameters())):
            raise NotFiniteError("the policy's parameters became NaN or infinite; lower learner.learning_rate")

    def _report(self) -> None:
        self._reported, steps = time.monotonic(), self.model.num_timesteps
        metrics: dict[str, Any] = self._engine.metrics | {"episodes": self._batch.episodes}
        metrics |= {key: value for key, value in self.logger.name_to_value.items() if isinstance(value, Real)}
        metrics["steps_per_second"] = steps / (self._reported - self._began + 1e-9)
        if self._batch.recent:
            # Long episodes make a fixed number of them old news, which would delay the evaluation.
            latest = np.array(self._batch.recent)[::-1]
            count = max(int(np.searchsorted(latest[:, 1].cumsum(), _RECENT_STEPS)), _RECENT_EPISODES)
            metrics["return"], metrics["length"] = latest[:count].mean(0)
        numbers = {key: float(v) for key, v in metrics.items() if math.isfinite(v)}
        self._seat.publish(messages.POLICY, lambda: to_arrays(self.model.policy))
        messages.send(self._seat, messages.PROGRESS, {"steps": steps, "metrics": numbers})
