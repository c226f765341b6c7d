"""Which of two policies a run keeps as its best."""

import math
from typing import NamedTuple

from .judge import SURE


class Best(NamedTuple):
    agent: int
    mean: float | None
    error: float | None  # of the mean, if an evaluation of several episodes gave it
    trained: float | None  # the agent's recent training return at the time
    steps: int
    solved: bool
    target: float | None

    def replaces(self, earlier: "Best | None") -> bool:
        """For a policy that has just been evaluated."""
        if earlier is None or self.solved != earlier.solved:
            return earlier is None or self.solved
        if self.mean is None or earlier.mean is None or self.mean >= earlier.mean:
            return True
        # One lucky evaluation must not stand for good, so training decides where the gap may be chance.
        chance = math.inf if self.error is None or earlier.error is None else math.hypot(self.error, earlier.error)
        return earlier.mean - self.mean <= SURE * chance and self.trained_as_well(earlier)

    def trained_as_well(self, earlier: "Best") -> bool:
        return earlier.trained is None or (self.trained is not None and self.trained >= earlier.trained)
