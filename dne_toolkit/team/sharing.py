"""What the board carries between learners, besides novelty."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
import torch
from torch import nn

from ..board.protocol import Seat, peers
from ..learners.imitation import Demonstration, Imitation

_SUM = ".sum"  # no buffer has this name
_PEERS_AT_ONCE = 3  # so that an exchange costs the same in a team of any size


def _turns(seat: Seat) -> Iterator[list[int]]:
    """The peers to read at each exchange."""
    others = peers(seat)
    rota = islice(cycle(others), seat.slot, None)
    while True:
        yield list(islice(rota, min(_PEERS_AT_ONCE, len(others))))


class SharedWins:
    """One agent's won episodes teach all of them."""

    def __init__(self, seat: Seat, imitation: Imitation) -> None:
        self._seat, self._imitation, self._turns = seat, imitation, _turns(seat)

    def exchange(self) -> None:
        if found := self._imitation.found:
            self._imitation.found = []
            joined = Demonstration(*map(np.concatenate, zip(*found, strict=True)))
            self._seat.publish("wins", joined._asdict)
        for slot in next(self._turns):
            for update in self._seat.read("wins", slot):
                self._imitation.add(Demonstration(**update.arrays))


class MergedUpdates:
    """Each agent publishes the sum of its own updates, and adds what is new in its peers' sums.

    The agents start from the same parameters, so they stay within a few updates of each other.
    Every update is divided by the root of the team's size, which keeps the noise of their sum that of one.
    """

    def __init__(self, seat: Seat, policy: nn.Module) -> None:
        self._seat, self._parameters = seat, list(policy.parameters())
        self._buffers = dict(policy.named_buffers())
        self._last, self._turns = self._flat(), _turns(seat)
        self._sums = {slot: torch.zeros_like(self._last) for slot in range(seat.agents)}

    @torch.no_grad()
    def exchange(self) -> None:
        seat, current = self._seat, self._flat()
        step = current - self._last
        own = self._sums[seat.slot]
        own += step
        seat.publish("updates", lambda: {name: t.cpu().numpy() for name, t in {_SUM: own, **self._buffers}.items()})
        for slot in next(self._turns):
            for update in seat.read("updates", slot):
                latest = torch.from_numpy(update.arrays[_SUM]).to(own.device)
                step += latest - self._sums[slot]
                self._sums[slot] = latest
                if slot == 0:  # the same parameters mean the same policy only under the same input statistics
                    for name, buffer in self._buffers.items():
                        buffer.copy_(torch.from_numpy(update.arrays[name]))
        self._last = self._last + step * seat.agents**-0.5
        sizes = [parameter.numel() for parameter in self._parameters]
        for parameter, values in zip(self._parameters, self._last.split(sizes), strict=True):
            parameter.copy_(values.view_as(parameter))

    def _flat(self) -> torch.Tensor:
        return torch.cat([parameter.detach().reshape(-1) for parameter in self._parameters])
