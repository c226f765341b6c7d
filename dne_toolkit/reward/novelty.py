"""The team's opinion of a transition: an agent's own backend, mixed with its copies of the peers'."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backend import Arrays, Backend, Transitions
from ..board.protocol import Seat, peers
from ..errors import InputError
from ..settings import RewardSettings
from .mixing import mix, own_weight
from .scorer import Scorer

_TOPIC = "novelty"
_SLOW_SECONDS, _REST = 0.02, 30


class TeamNovelty:
    def __init__(
        self, build: Callable[[], Backend], identity: str, settings: RewardSettings, seat: Seat | None
    ) -> None:
        self.own = Scorer(build())
        self.peers: dict[int, Scorer] = {}
        self.seat = None if self.own.backend.episodic else seat
        self._build, self._identity = build, identity
        self._rested, self._least = 0.0, settings.mix == "least"
        self._agents = seat.agents if seat else 1
        self._w_s = own_weight(self._agents, settings.own_weight, settings.peer_weight)

    def mixed(self, batch: Transitions, own_raw: np.ndarray) -> np.ndarray:
        others = [peer.normalised(peer.raw(batch)) for peer in self.peers.values()]
        own = self.own.normalised(own_raw)
        return (
            np.minimum.reduce([own, *others]) if self._least and others else mix(own, others, self._w_s, self._agents)
        )

    def sync(self, publish: bool = True, whole: bool = False) -> None:
        if self.seat is None:
            return
        began = time.monotonic()
        if publish:
            changes = self.own.changes()
            self.seat.publish(_TOPIC, self._whole, None if whole else changes)
        for slot in peers(self.seat):
            for update in self.seat.read(_TOPIC, slot):
                if update.whole:
                    self._check(slot, update.arrays["identity"].tobytes().decode())
                if slot not in self.peers:
                    self.peers[slot] = Scorer(self._build())
                self.peers[slot].load(update)
        took = time.monotonic() - began
        self._rested = began + (_REST * took if took > _SLOW_SECONDS else 0)

    @property
    def rested(self) -> bool:
        """False for a while after a slow sync, so that a large model takes little of the agent's time."""
        return time.monotonic() >= self._rested

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"seat": None, "_rested": 0.0}

    def _whole(self) -> Arrays:
        return self.own.state() | {"identity": np.frombuffer(self._identity.encode(), np.uint8)}

    def _check(self, slot: int, identity: str) -> None:
        if identity != self._identity:
            raise InputError(
                f"agents on one board need the same backend and spaces, but slot {slot} has "
                f"{identity} and this agent has {self._identity}"
            )
