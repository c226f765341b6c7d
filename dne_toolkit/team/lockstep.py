"""Lock-step: agents wait for each other, so that what each one reads does not depend on timing."""

import math
import threading
from collections.abc import Callable

from ..backend import Arrays
from ..board.protocol import Seat, Update, peers
from . import messages

_TURN = "turn"
_POLL_SECONDS = 0.001


class Lockstep:
    """A seat whose reads and publications take effect only in `exchange`, when all agents are there."""

    def __init__(self, seat: Seat, stop: threading.Event) -> None:
        self.slot, self.agents, self._seat, self._stop = seat.slot, seat.agents, seat, stop
        self._outbox: dict[str, Arrays] = {}
        self._inbox: dict[tuple[str, int], list[Update]] = {}
        self._turn = 0
        self._heard: dict[tuple[str, int], float] = {}

    def publish(self, topic: str, whole: Callable[[], Arrays], changes: Arrays | None = None) -> None:
        self._outbox[topic] = {name: array.copy() for name, array in whole().items()}

    def read(self, topic: str, slot: int) -> list[Update]:
        updates, self._inbox[topic, slot] = self._inbox.get((topic, slot), []), []
        return updates

    def exchange(self) -> None:
        while self._outbox:
            topic, arrays = self._outbox.popitem()
            self._seat.publish(topic, arrays.copy)
        self._meet()
        self._inbox = {key: self._seat.read(*key) or unread for key, unread in self._inbox.items()}
        self._meet()

    def await_verdict(self, pause: int) -> None:
        """Wait until the supervisor has judged the policies of this pause."""
        self._wait(messages.VERDICT, self.agents, pause)

    def close(self) -> None:
        messages.send(self._seat, _TURN, {"count": math.inf})

    def _meet(self) -> None:
        self._turn += 1
        messages.send(self._seat, _TURN, {"count": self._turn})
        for slot in peers(self._seat):
            self._wait(_TURN, slot, self._turn)

    def _wait(self, topic: str, slot: int, count: int) -> None:
        while self._heard.get((topic, slot), 0) < count:
            if message := messages.receive(self._seat, topic, slot):
                self._heard[topic, slot] = message["count"]
            elif self._stop.wait(_POLL_SECONDS):
                return
