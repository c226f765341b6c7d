"""What the rest of the toolkit needs from a board."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from ..backend import Arrays


class Update(NamedTuple):
    version: int
    whole: bool
    """Whether `arrays` replaces the state. Otherwise it holds the changes since the previous update."""
    arrays: Arrays


class Seat(Protocol):
    """One member's place: it alone writes its slot, and it reads every slot."""

    slot: int
    agents: int

    def publish(self, topic: str, whole: Callable[[], Arrays], changes: Arrays | None = None) -> None:
        """Publish a new version. Given `changes`, `whole` is called only now and then."""

    def read(self, topic: str, slot: int) -> list[Update]:
        """What brings this reader up to date, oldest first. Empty if nothing is new."""

    def close(self) -> None: ...


class Place(Protocol):
    """A board: one slot for each agent, and one more for the supervisor."""

    def join(self, slot: int) -> Seat: ...

    def watch(self) -> Seat: ...

    def close(self) -> None: ...


def peers(seat: Seat) -> list[int]:
    return [slot for slot in range(seat.agents) if slot != seat.slot]
