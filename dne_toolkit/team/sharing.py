"""What the board carries between learners, besides novelty."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice

import torch
from torch import nn

from ..board.protocol import Seat, peers
from ..learners.imitation import Demonstration, Imitation

_ORIGIN, _UPDATES = "origin", "updates"
_VECTOR = ".vector"  # no buffer has this name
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
    """The team's parameters are one agent's, the origin, plus the sum of every agent's updates since then.

    The first agent to merge publishes the origin, and the others adopt it; if several do so at once, the lowest
    slot's stands. Every update is divided by the root of the team's size, so their sum is as noisy as one.

    A `fixed` world differs. Agents divide it until one is `rewarded`, and their updates are then averaged:
    on one route they all make the same one, and a larger sum would overshoot.
    """

    def __init__(
        self,
        seat: Seat,
        policy: nn.Module,
        fixed: Callable[[], bool] = lambda: False,
        rewarded: Callable[[], bool] = lambda: False,
    ) -> None:
        self._seat, self._turns, self._fixed, self._rewarded = seat, _turns(seat), fixed, rewarded
        self._buffers = dict(policy.named_buffers())
        self._parameters = [parameter.detach().view(-1) for parameter in policy.parameters()]
        self._merged = torch.zeros_like(torch.cat(self._parameters))  # the parameters as the last exchange left them
        self._pieces = self._merged.split([len(parameter) for parameter in self._parameters])
        self._step, self._own = torch.zeros_like(self._merged), torch.zeros_like(self._merged)
        self._founder = seat.agents  # nobody
        self._read: dict[tuple[str, int], torch.Tensor] = {}
        self._catch_up(range(seat.agents))  # after a restart, the board leads to the team's present parameters
        self._own += self._read.pop((_UPDATES, seat.slot), 0)

    def exchange(self) -> None:
        seat, slots = self._seat, next(self._turns)
        if self._founder < seat.agents:
            torch.cat(self._parameters, out=self._step).sub_(self._merged)
            self._step /= seat.agents ** (1 if self._fixed() else 0.5)
            self._own += self._step
            self._merged += self._step
            self._publish(_UPDATES, self._own)
        elif self._rewarded() or not self._fixed():
            self._catch_up(peers(seat))
            if self._founder == seat.agents:
                self._publish(_ORIGIN, origin := torch.cat(self._parameters))
                self._adopt(seat.slot, origin)
        self._catch_up(slots)

    def _catch_up(self, slots: Sequence[int]) -> None:
        for slot in (0, *slots):
            if slot < self._founder and (origin := self._news(_ORIGIN, slot)) is not None:
                self._adopt(slot, origin)
        if self._founder == self._seat.agents:
            return
        for slot in slots:
            if (total := self._news(_UPDATES, slot)) is not None:
                self._merged.add_(total).sub_(self._read.get((_UPDATES, slot), 0))
                self._read[_UPDATES, slot] = total
        for parameter, piece in zip(self._parameters, self._pieces, strict=True):
            parameter.copy_(piece)

    def _adopt(self, slot: int, origin: torch.Tensor) -> None:
        self._merged.add_(origin).sub_(self._read.pop((_ORIGIN, self._founder), 0))
        self._founder, self._read[_ORIGIN, slot] = slot, origin

    def _publish(self, topic: str, vector: torch.Tensor) -> None:
        tensors = {_VECTOR: vector, **self._buffers}
        self._seat.publish(topic, lambda: {name: tensor.cpu().numpy() for name, tensor in tensors.items()})

    def _news(self, topic: str, slot: int) -> torch.Tensor | None:
        if not (updates := self._seat.read(topic, slot)):
            return None
        arrays = updates[-1].arrays
        # The same parameters mean the same policy only under the same input statistics.
        for name, buffer in self._buffers.items() if topic == _ORIGIN or slot == 0 else ():
            buffer.copy_(torch.from_numpy(arrays[name]))
        return torch.from_numpy(arrays[_VECTOR]).to(self._merged.device)
