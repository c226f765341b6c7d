"""The board of processes on one machine."""

import fcntl
import os
import re
import secrets
import weakref
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from typing import Any

from ..backend import Arrays
from ..errors import InputError
from ..settings import MAX_AGENTS
from . import place
from .log import FileWriter, Reader
from .protocol import Update

_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Board:
    """A board with one slot for each of `agents` (3 if neither given nor set by an earlier member).

    Processes of one user that give the same `name` share it, and so do those that receive this object.
    It lasts until the last of them closes it or ends.
    """

    def __init__(self, name: str | None = None, agents: int | None = None) -> None:
        self.name = secrets.token_hex(8) if name is None else name
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise InputError(f"a board's name is 1 to 64 letters, digits, '.', '-' or '_', got {name!r}")
        if agents is not None and not (isinstance(agents, int) and 1 <= agents <= MAX_AGENTS):
            raise InputError(f"a board has 1 to {MAX_AGENTS} agents, got {agents!r}")
        self.directory = place.directory_of(self.name)
        self._release = weakref.finalize(self, place.release, place.hold(self.directory))
        with suppress(FileExistsError):  # a link is made whole or not at all, so the first member decides
            (self.directory / "agents").symlink_to(str(agents or 3))
        self.agents = int(os.readlink(self.directory / "agents"))
        if agents not in (None, self.agents):
            self.close()
            raise InputError(f"the board {self.name!r} is in use with {self.agents} agents, not {agents}")

    def join(self, slot: int | None = None) -> "SharedSeat":
        """Take `slot`, or the first free one. It is free again when its holder closes it or dies."""
        if slot is not None and not 0 <= slot < self.agents:
            raise InputError(f"the board {self.name!r} has the slots 0 to {self.agents - 1}, not {slot}")
        board = Board(self.name, self.agents)  # the seat outlives this handle
        for candidate in range(self.agents) if slot is None else [slot]:
            claim = FileIO(self.directory / f"{candidate}.claim", "a")
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                claim.close()
            else:
                return SharedSeat(board, candidate, claim)
        board.close()
        taken = f"all {self.agents} slots" if slot is None else f"slot {slot}"
        raise InputError(f"cannot join the board {self.name!r}: other agents hold {taken}")

    def watch(self) -> "SharedSeat":
        """A seat outside the agents' slots."""
        return SharedSeat(Board(self.name, self.agents), self.agents, None)

    def close(self) -> None:
        self._release()

    def __enter__(self) -> "Board":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Board, (self.name, self.agents)


class SharedSeat:
    def __init__(self, board: Board, slot: int, claim: FileIO | None) -> None:
        self.slot, self.agents = slot, board.agents
        self._board, self._claim = board, claim
        self._writers: dict[str, FileWriter] = {}
        self._readers: dict[tuple[str, int], Reader] = {}

    def publish(self, topic: str, whole: Callable[[], Arrays], changes: Arrays | None = None) -> None:
        if topic not in self._writers:
            self._writers[topic] = FileWriter(self._board.directory / f"{self.slot}-{topic}")
        self._writers[topic].publish(whole, changes)

    def read(self, topic: str, slot: int) -> list[Update]:
        if (topic, slot) not in self._readers:
            self._readers[topic, slot] = Reader(self._board.directory / f"{slot}-{topic}")
        return self._readers[topic, slot].read()

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
        if self._claim:
            self._claim.close()
        self._board.close()
