"""The board of a Ray cluster: one actor that keeps every slot's latest records.

Members talk to it over a socket of their own. Ray's calls cost a millisecond each, a third of an agent's time.
"""

import pickle
import secrets
import socket
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..backend import Arrays
from ..errors import DneError
from .protocol import Update
from .records import Writer, unpack

_Record = tuple[int, bool, bytearray]  # version, whole, payload


@dataclass
class _Topic:
    whole: _Record | None = None
    latest: int | None = None
    changes: dict[int | None, _Record] = field(default_factory=dict)  # by the version that each one follows
    earlier: dict[int | None, _Record] = field(default_factory=dict)  # those that led to `whole`

    def add(self, record: _Record) -> None:
        version, whole, _ = record
        if whole:
            self.whole, self.earlier, self.changes = record, self.changes if version == self.latest else {}, {}
        else:
            self.changes[self.latest] = record
        self.latest = version

    def since(self, version: int | None) -> list[_Record]:
        records: list[_Record] = []
        while version != self.latest:
            record = self.changes.get(version) or self.earlier.get(version) or self.whole
            assert record
            records.append(record)
            version = record[0]
        return records


class _Hub:
    def __init__(self, secret: bytes) -> None:
        self._topics: dict[tuple[str, int], _Topic] = defaultdict(_Topic)
        self._holders: dict[int, socket.socket] = {}
        self._secret, self._lock = secret, threading.Lock()

    def listen(self) -> tuple[str, int]:
        host = ray.util.get_node_ip_address()
        server = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        threading.Thread(target=self._accept, args=[server], daemon=True).start()
        return server.getsockname()[:2]

    def _accept(self, server: socket.socket) -> None:
        while True:
            threading.Thread(target=self._serve, args=[server.accept()[0]], daemon=True).start()

    def _serve(self, link: socket.socket) -> None:
        # A member that dies in the middle of a record ends here, and the half record with it.
        with suppress(OSError, EOFError, pickle.UnpicklingError), link, _stream(link) as stream:
            if not secrets.compare_digest(stream.read(len(self._secret)), self._secret):
                return
            own = pickle.load(stream)
            self._holders[own] = link
            _send(stream, None)
            while True:
                topic, *request = pickle.load(stream)
                with self._lock:
                    answer = self._topics[topic, request[0]].since(request[1]) if len(request) == 2 else None
                    if answer is None and self._holders[own] is link:  # one that was given up for dead may yet wake
                        self._topics[topic, own].add(*request)
                if answer is not None:
                    _send(stream, answer)


def _stream(link: socket.socket) -> Any:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link.makefile("rwb")


def _send(stream: Any, message: Any) -> None:
    pickle.dump(message, stream, protocol=5)
    stream.flush()


class RayBoard:
    """It lives on the node of the process that makes it, so that losing another node loses no record."""

    def __init__(self, agents: int) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self.agents, self._secret = agents, secrets.token_bytes(32)
        actor: Any = ray.remote(_Hub).options(num_cpus=0, scheduling_strategy=here)
        self._hub = actor.remote(self._secret)
        self.address: Any = ray.get(self._hub.listen.remote())

    def join(self, slot: int) -> "RaySeat":
        """Take `slot`. Its earlier holder can write no more."""
        return RaySeat(self.address, self._secret, slot, self.agents)

    def watch(self) -> "RaySeat":
        return self.join(self.agents)

    def close(self) -> None:
        ray.kill(self._hub)


class _Sender(Writer):
    def __init__(self, send: Callable[[_Record], Any]) -> None:
        super().__init__()
        self._send = send

    def write(self, version: int, whole: bool, parts: list[memoryview]) -> None:
        self._send((version, whole, bytearray().join(parts)))


class RaySeat:
    def __init__(self, address: tuple[str, int], secret: bytes, slot: int, agents: int) -> None:
        self.slot, self.agents = slot, agents
        self._senders: dict[str, _Sender] = {}
        self._versions: dict[tuple[str, int], int] = {}
        self._lock = threading.Lock()  # the heartbeat comes from another thread
        with socket.create_connection(address) as link:  # the stream keeps it open
            self._stream = _stream(link)
        self._stream.write(secret)
        self._call(slot, answered=True)

    def publish(self, topic: str, whole: Callable[[], Arrays], changes: Arrays | None = None) -> None:
        if topic not in self._senders:
            self._senders[topic] = _Sender(lambda record: self._call((topic, record), answered=False))
        self._senders[topic].publish(whole, changes)

    def read(self, topic: str, slot: int) -> list[Update]:
        records = self._call((topic, slot, self._versions.get((topic, slot))), answered=True)
        if records:
            self._versions[topic, slot] = records[-1][0]
        return [Update(version, whole, unpack(payload)) for version, whole, payload in records]

    def close(self) -> None:
        with suppress(DneError, OSError), self._stream:
            self.read("", self.slot)  # its answer comes once all that went before has been stored

    def _call(self, message: Any, answered: bool) -> Any:
        try:
            with self._lock:
                _send(self._stream, message)
                return pickle.load(self._stream) if answered else None
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise DneError(f"the connection to the board's actor was lost: {error!r}") from error
