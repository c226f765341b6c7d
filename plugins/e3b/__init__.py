"""Exploration via Elliptical Episodic Bonuses (Henaff et al., 2022)."""

import numpy as np
from numba import njit
from pydantic import Field

from dne_toolkit import Backend, Transitions, hookimpl

from ..icm import InverseDynamics


@njit(cache=True, fastmath=True)
def _add(inverse: np.ndarray, phi: np.ndarray) -> float:
    """phi' C^-1 phi. Then C gains phi phi', by a rank-1 update of its inverse (Sherman-Morrison)."""
    size = len(phi)
    u, bonus = np.zeros(size), 0.0
    for i in range(size):
        for j in range(size):
            u[j] += inverse[i, j] * phi[i]
    for i in range(size):
        bonus += u[i] * phi[i]
    for i in range(size):
        factor = u[i] / (1 + bonus)
        for j in range(size):
            inverse[i, j] -= factor * u[j]
    return max(bonus, 0.0)


@njit(cache=True)
def elliptical(
    inverses: np.ndarray, starts: np.ndarray, phi: np.ndarray, env: np.ndarray, first: np.ndarray, ridge: float
) -> np.ndarray:
    """(batch,) bonuses. `inverses` is (envs, size, size); `starts` has a row for each true `first`."""
    bonuses, started = np.empty(len(phi)), 0
    for i in range(len(phi)):
        if first[i]:
            inverses[env[i]] = np.eye(phi.shape[1]) / ridge
            _add(inverses[env[i]], starts[started])
            started += 1
        bonuses[i] = _add(inverses[env[i]], phi[i])
    return bonuses


class E3b(InverseDynamics):
    """phi' C^-1 phi, where C = ridge * I + the sum of phi phi' over the episode."""

    name = "e3b"
    episodic = True

    class Settings(InverseDynamics.Settings):
        ridge: float = Field(0.1, gt=0)
        """The diagonal that C starts from."""

    def setup(self) -> None:
        super().setup()
        self._inverses = np.tile(np.eye(self.settings.features) / self.settings.ridge, (self.envs, 1, 1))

    def score(self, batch: Transitions) -> np.ndarray:
        # Unit length on average, which the published ridge assumes.
        starts, phi = (part / self.settings.features**0.5 for part in self.embed_steps(self.net["phi"], batch))
        return elliptical(self._inverses, starts, phi, batch.env, batch.first, self.settings.ridge)


@hookimpl
def dne_backends() -> list[type[Backend]]:
    return [E3b]
