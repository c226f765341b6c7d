"""A backend with the statistics that make its scores comparable with another agent's."""

import math

import numpy as np

from ..backend import Arrays, Backend, Transitions, nest, unnest
from ..board.protocol import Update
from ..errors import DneError, NotFiniteError
from .normalise import Moments


class Scorer:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.moments = Moments()

    def raw(self, batch: Transitions) -> np.ndarray:
        scores = np.asarray(self.backend.score(batch), np.float64)
        if scores.shape != batch.env.shape:
            raise DneError(
                f"the backend {self.backend.name!r} gave scores of shape {scores.shape}, not {batch.env.shape}"
            )
        if not math.isfinite(scores.dot(scores)):
            raise NotFiniteError(f"the backend {self.backend.name!r} gave a score that is NaN or infinite")
        return scores

    def normalised(self, raw: np.ndarray) -> np.ndarray:
        return raw / self.moments.mean if self.backend.normalise and self.moments.mean > 0 else raw

    def state(self) -> Arrays:
        return self._with_moments(self.backend.state())

    def changes(self) -> Arrays | None:
        changes = self.backend.changes()
        return None if changes is None else self._with_moments(changes)

    def load(self, update: Update) -> None:
        self.moments.load_state(update.arrays)
        (self.backend.load_state if update.whole else self.backend.load_changes)(unnest("model", update.arrays))

    def _with_moments(self, arrays: Arrays) -> Arrays:
        arrays = {name: np.asarray(array) for name, array in arrays.items()}
        for name, array in arrays.items():
            if array.dtype.kind not in "biuf":
                raise DneError(
                    f"{name!r} in the state of the backend {self.backend.name!r} must be an array of numbers"
                )
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise NotFiniteError(f"{name!r} in the backend {self.backend.name!r} holds NaN or infinity")
        return nest("model", arrays) | self.moments.state()
