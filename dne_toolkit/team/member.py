"""What ties a learner to its team: exchanges, reports and checkpoints between its updates."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm

from ..board.protocol import Seat
from ..envs.batch import BatchEnv
from ..errors import NotFiniteError
from ..nets.state import to_arrays
from ..reward.engine import RewardEngine
from . import messages
from .checkpoint import Stateful
from .lockstep import Lockstep

_REPORT_SECONDS, _REPORT_SHARE = 0.1, 0.02  # a large policy is reported less often
_RECENT_STEPS, _RECENT_EPISODES = 4096, 24
_OFF_POLICY_STEPS = 256  # between exchanges, for learners that update at every step
_PAUSE_STEPS = 32_768  # between evaluations in lock-step


class Reporter:
    """Tells the supervisor of the policy and the progress, and hands it what is to be `stored`, each so often."""

    def __init__(
        self, seat: Seat, batch: BatchEnv, engine: RewardEngine, stored: dict[str, tuple[Stateful, float]]
    ) -> None:
        self._seat, self._batch, self._engine, self._stored = seat, batch, engine, stored
        self._due = dict.fromkeys([messages.PROGRESS, *stored], -math.inf)
        self._stamp = 0
        self._began: tuple[float, int] | None = None

    def report(self, model: Any, force: bool = False, last: bool = False, pause: int = 0) -> None:
        now, steps = time.monotonic(), model.num_timesteps
        if now < self._due[messages.PROGRESS] and not (force or last):
            return
        self._began = self._began or (now, steps)
        for topic, (part, seconds) in self._stored.items():
            if last or now >= self._due[topic]:
                self._seat.publish(topic, part.state)
                self._due[topic], self._stamp = now + seconds, time.time_ns()
        began = time.thread_time()  # not the clock, which also runs while other processes have the core
        metrics = self._metrics(model) | {"steps_per_second": (steps - self._began[1]) / (now - self._began[0] + 1e-9)}
        self._seat.publish(messages.POLICY, lambda: to_arrays(model.policy))
        message = {"steps": steps, "metrics": metrics, "stored": self._stamp, "pause": pause}
        messages.send(self._seat, messages.PROGRESS, message)
        self._due[messages.PROGRESS] = now + max(_REPORT_SECONDS, (time.thread_time() - began) / _REPORT_SHARE)

    def _metrics(self, model: Any) -> dict[str, float]:
        metrics: dict[str, Any] = self._engine.metrics | {"episodes": self._batch.episodes}
        metrics |= {key: value for key, value in model.logger.name_to_value.items() if isinstance(value, Real)}
        if self._batch.recent:
            # Long episodes make a fixed number of them old news, which would delay the evaluation.
            latest = np.array(self._batch.recent)[::-1]
            fewest = min(_RECENT_EPISODES, 4 * self._batch.num_envs)
            count = max(int(np.searchsorted(latest[:, 1].cumsum(), _RECENT_STEPS)), fewest)
            metrics["return"], metrics["length"] = latest[:count].mean(0)
        return {key: float(value) for key, value in metrics.items() if math.isfinite(value)}


class Member(BaseCallback):
    def __init__(
        self, reporter: Reporter, exchanges: Sequence[Callable[[], None]], budget: int, stop: threading.Event,
        lockstep: Lockstep | None,
    ) -> None:  # fmt: skip
        super().__init__()
        self._reporter, self._exchanges, self._budget, self._stop = reporter, exchanges, budget, stop
        self._lockstep, self._pauses = lockstep, 0

    def _on_training_start(self) -> None:
        self._first = self._exchanged = self.model.num_timesteps
        self._rollout = self.model.n_steps if isinstance(self.model, OnPolicyAlgorithm) else 0

    def _on_rollout_start(self) -> None:
        steps = self.model.num_timesteps
        if steps - self._exchanged >= (1 if self._rollout else _OFF_POLICY_STEPS):
            self._exchange()
            if self._lockstep and (steps - self._first) // _PAUSE_STEPS > self._pauses:
                self._pauses = (steps - self._first) // _PAUSE_STEPS
                self._reporter.report(self.model, force=True, pause=self._pauses)
                self._lockstep.await_verdict(self._pauses)
        self._reporter.report(self.model)

    def _on_step(self) -> bool:
        # The budget's last step may complete a rollout, which is then still worth its update.
        completes = self.n_calls % (self._rollout or 1) == 0
        return not self._stop.is_set() and (self.num_timesteps < self._budget or completes)

    def _on_training_end(self) -> None:
        self._exchange()
        self._reporter.report(self.model, last=True)

    def _exchange(self) -> None:
        self._exchanged = self.model.num_timesteps
        if not math.isfinite(sum(float(p.detach().sum()) for p in self.model.policy.parameters())):
            raise NotFiniteError("the policy's parameters became NaN or infinite; lower learner.learning_rate")
        for exchange in self._exchanges:
            exchange()
