"""Count-based novelty: 1 / sqrt(N(s') + 1)."""

import numpy as np
from pydantic import Field

from dne_toolkit import Backend, Transitions, hookimpl
from dne_toolkit.backend import Arrays
from dne_toolkit.encoding.hashing import Hasher

from .table import CountTable


class Count(Backend):
    """Visit counts of exact or binned observations."""

    name = "count"
    normalise = False

    class Settings(Backend.Settings):
        resolution: float = Field(1.0, gt=0, le=1e6)
        """Multiplies the number of bins along each dimension of continuous and pixel observations."""

    def setup(self) -> None:
        self.hasher = Hasher(self.layout, self.settings.resolution)
        self.table = CountTable()

    def score(self, batch: Transitions) -> np.ndarray:
        return self.table.rarity(self.hasher(batch.next_obs))

    def update(self, batch: Transitions) -> dict[str, float]:
        self.hasher.calibrate(batch.next_obs)
        self.table.visit(self.hasher(batch.next_obs))
        return {"states": len(self.table)}

    def state(self) -> Arrays:
        return self.table.state() | self.hasher.state()

    def load_state(self, state: Arrays) -> None:
        self.table = CountTable()
        self.load_changes(state)

    def changes(self) -> Arrays | None:
        changes = self.table.changes()
        return None if changes is None else changes | self.hasher.state()

    def load_changes(self, changes: Arrays) -> None:
        self.table.assign(changes["keys"], changes["counts"])
        self.hasher.load_state(changes)


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [Count]
