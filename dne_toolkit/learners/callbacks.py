"""What PPO's kinds do between updates."""

import math
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import FloatSchedule

from ..nets.encoder import observe

_ENTROPY_STEP, _MAX_ENTROPY_GAIN = 1.15, 20


class InputStatistics(BaseCallback):
    """Shows each rollout to the policy's input normalisers, after the update that must see it unchanged."""

    model: Any

    def __init__(self, frames: int) -> None:
        super().__init__()
        self._frames = frames
        self._rows: torch.Tensor | None = None

    def _on_rollout_end(self) -> None:
        rows = self.model.rollout_buffer.observations
        self._rows = torch.from_numpy(rows.reshape(-1, rows.shape[-1]))

    def _on_rollout_start(self) -> None:
        if self._rows is not None:
            observe(self.model.policy, self._rows.to(self.model.device), self._frames)

    def _on_step(self) -> bool:
        return True


class Annealing(BaseCallback):
    """Lowers the learning rate to a tenth over `updates`. SB3's own schedules follow the step budget."""

    model: Any

    def __init__(self, learning_rate: float, updates: int) -> None:
        super().__init__()
        self._learning_rate, self._updates = learning_rate, updates

    def _on_rollout_end(self) -> None:
        done = self.model._n_updates / self.model.n_epochs
        self.model.lr_schedule = FloatSchedule(self._learning_rate * (1 - 0.9 * min(done / self._updates, 1)))

    def _on_step(self) -> bool:
        return True


class EntropyFloor(BaseCallback):
    """Raises the entropy's weight while a discrete policy is more certain than its success warrants.

    A bonus is easy to learn by heart, and a policy that has done so tries nothing else. The floor is `share`
    of the largest entropy, and sinks with the bonus's decay.
    """

    model: Any

    def __init__(self, share: float, least: float) -> None:
        super().__init__()
        self._share, self._least = share, least

    def _on_training_start(self) -> None:
        self._engine = self.training_env.engine  # type: ignore[attr-defined]
        self._floor = self._share * sum(map(math.log, self._engine.actions.classes))

    def _on_rollout_end(self) -> None:
        entropy = -self.logger.name_to_value.get("train/entropy_loss", -math.inf)
        change = _ENTROPY_STEP if entropy < self._floor * self._engine.decay**2 else 1 / _ENTROPY_STEP
        self.model.ent_coef = min(max(self.model.ent_coef * change, self._least), _MAX_ENTROPY_GAIN * self._least)

    def _on_step(self) -> bool:
        return True
