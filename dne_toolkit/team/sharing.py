"""What the board carries between learners, besides novelty."""

import numpy as np
import torch
from torch import nn

from ..board.protocol import Seat, peers
from ..learners.imitation import Demonstration, Imitation


class SharedWins:
    """One agent's won episodes teach all of them."""

    def __init__(self, seat: Seat, imitation: Imitation) -> None:
        self._seat, self._imitation = seat, imitation

    def exchange(self) -> None:
        if found := self._imitation.found:
            joined = Demonstration(*map(np.concatenate, zip(*found, strict=True)))
            self._seat.publish("wins", joined._asdict)
        for slot in peers(self._seat):
            for update in self._seat.read("wins", slot):
                self._imitation.add(Demonstration(**update.arrays))


class MergedUpdates:
    """Each agent publishes the sum of its own updates, and adds what is new in its peers' sums.

    The agents start from the same parameters, so they stay within an update or two of each other.
    Every update is divided by the root of the team's size, which keeps the noise of their sum that of one.
    """

    def __init__(self, seat: Seat, policy: nn.Module) -> None:
        self._seat, self._parameters = seat, list(policy.parameters())
        self._last = self._flat()
        self._sums = {slot: torch.zeros_like(self._last) for slot in range(seat.agents)}

    @torch.no_grad()
    def exchange(self) -> None:
        seat, current = self._seat, self._flat()
        step = current - self._last
        own = self._sums[seat.slot]
        own += step
        seat.publish("updates", lambda: {"sum": own.cpu().numpy()})
        for slot in peers(seat):
            for update in seat.read("updates", slot):
                latest = torch.from_numpy(update.arrays["sum"]).to(own.device)
                step += latest - self._sums[slot]
                self._sums[slot] = latest
        self._last = self._last + step * seat.agents**-0.5
        sizes = [parameter.numel() for parameter in self._parameters]
        for parameter, values in zip(self._parameters, self._last.split(sizes), strict=True):
            parameter.copy_(values.view_as(parameter))

    def _flat(self) -> torch.Tensor:
        return torch.cat([parameter.detach().reshape(-1) for parameter in self._parameters])
