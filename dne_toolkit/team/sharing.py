"""What the board carries between learners, besides novelty."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice

import torch
from torch import nn

from ..board.protocol import Seat, peers
from ..learners.imitation import Demonstration, Imitation

_SUM = ".sum"  # no buffer has this name
_PEERS_AT_ONCE = 2  # so that an exchange costs the same in a team of any size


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
        if found := self._imitation.take_found():
            self._seat.publish("wins", found._asdict)
        for slot in next(self._turns):
            for update in self._seat.read("wins", slot):
                self._imitation.add(Demonstration(**update.arrays))


class MergedUpdates:
    """Each agent publishes the sum of its own updates, and adds what is new in its peers' sums.

    The agents start from the same parameters, so they stay within a few updates of each other.
    Every update is divided by the root of the team's size, which keeps the noise of their sum that of one.
    """

    def __init__(self, seat: Seat, policy: nn.Module) -> None:
        self._seat, self._turns, self._gain = seat, _turns(seat), seat.agents**-0.5
        self._buffers = dict(policy.named_buffers())
        self._parameters = [parameter.detach().view(-1) for parameter in policy.parameters()]
        self._merged = torch.cat(self._parameters)  # the parameters as the last exchange left them
        self._pieces = self._merged.split([len(parameter) for parameter in self._parameters])
        self._step, self._own = torch.zeros_like(self._merged), torch.zeros_like(self._merged)
        self._read: dict[int, torch.Tensor] = {}
        # After a restart, the board's sums lead from the team's first parameters to its present ones.
        self._absorb(range(seat.agents))
        self._own += self._read.pop(seat.slot, 0)

    def exchange(self) -> None:
        seat, step = self._seat, self._step
        torch.cat(self._parameters, out=step).sub_(self._merged)
        self._own += step
        seat.publish(
            "updates", lambda: {name: t.cpu().numpy() for name, t in {_SUM: self._own, **self._buffers}.items()}
        )
        self._absorb(next(self._turns))

    def _absorb(self, slots: Iterable[int]) -> None:
        seat, step = self._seat, self._step
        for slot in slots:
            for update in seat.read("updates", slot):
                latest = torch.from_numpy(update.arrays[_SUM]).to(step.device)
                step.add_(latest).sub_(self._read.get(slot, 0))
                self._read[slot] = latest
                if slot == 0:  # the same parameters mean the same policy only under the same input statistics
                    for name, buffer in self._buffers.items():
                        buffer.copy_(torch.from_numpy(update.arrays[name]))
        self._merged.add_(step, alpha=self._gain)
        for parameter, piece in zip(self._parameters, self._pieces, strict=True):
            parameter.copy_(piece)
