"""The board of a Ray cluster: one actor that keeps every slot's latest records."""

import secrets
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..backend import Arrays
from .protocol import Update
from .records import Writer, unpack

_Record = tuple[int, bool, bytes]  # version, whole, payload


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
    def __init__(self) -> None:
        self._topics: dict[tuple[str, int], _Topic] = defaultdict(_Topic)
        self._holders: dict[int, str] = {}

    def claim(self, slot: int, holder: str) -> None:
        self._holders[slot] = holder

    def write(self, topic: str, slot: int, holder: str, record: _Record) -> None:
        if self._holders[slot] == holder:  # an agent that was given up for dead may yet wake
            self._topics[topic, slot].add(record)

    def read(self, topic: str, slot: int, version: int | None) -> list[_Record]:
        return self._topics[topic, slot].since(version)


class RayBoard:
    """It lives on the node of the process that makes it, so that losing another node loses no record."""

    def __init__(self, agents: int) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self.agents = agents
        self._hub: Any = ray.remote(_Hub).options(num_cpus=0, scheduling_strategy=here).remote()

    def join(self, slot: int) -> "RaySeat":
        """Take `slot`. Its earlier holder can write no more."""
        return RaySeat(self._hub, slot, self.agents)

    def watch(self) -> "RaySeat":
        return self.join(self.agents)

    def close(self) -> None:
        ray.kill(self._hub)


class _Sender(Writer):
    def __init__(self, send: Callable[[_Record], Any]) -> None:
        super().__init__()
        self._send = send
        self._sent: Any = None

    def write(self, version: int, whole: bool, parts: list[memoryview]) -> None:
        self.wait()  # so that a slow network holds back the writer instead of filling its memory
        self._sent = self._send((version, whole, b"".join(parts)))

    def wait(self) -> None:
        if self._sent:
            ray.get(self._sent)


class RaySeat:
    def __init__(self, hub: Any, slot: int, agents: int) -> None:
        self.slot, self.agents = slot, agents
        self._hub, self._holder = hub, secrets.token_hex(8)
        self._senders: dict[str, _Sender] = {}
        self._versions: dict[tuple[str, int], int] = {}
        ray.get(hub.claim.remote(slot, self._holder))

    def publish(self, topic: str, whole: Callable[[], Arrays], changes: Arrays | None = None) -> None:
        if topic not in self._senders:
            self._senders[topic] = _Sender(partial(self._hub.write.remote, topic, self.slot, self._holder))
        self._senders[topic].publish(whole, changes)

    def read(self, topic: str, slot: int) -> list[Update]:
        records = ray.get(self._hub.read.remote(topic, slot, self._versions.get((topic, slot))))
        if records:
            self._versions[topic, slot] = records[-1][0]
        return [Update(version, whole, unpack(bytearray(payload))) for version, whole, payload in records]

    def close(self) -> None:
        for sender in list(self._senders.values()):
            sender.wait()
