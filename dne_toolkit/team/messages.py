"""What agents and the supervisor tell each other. It travels on the board, so nobody waits for anybody."""

import json
from typing import Any

import numpy as np

from ..board.protocol import Seat

POLICY, PROGRESS, FAILURE, HEARTBEAT, VERDICT = "policy", "progress", "failure", "heartbeat", "verdict"
# The supervisor stores these two topics in directories of the same names.
CHECKPOINT, VISITS = "checkpoints", "visits"


def send(seat: Seat, topic: str, message: dict[str, Any]) -> None:
    seat.publish(topic, lambda: {"json": np.frombuffer(json.dumps(message).encode(), np.uint8)})


def receive(seat: Seat, topic: str, slot: int) -> dict[str, Any] | None:
    """The latest message, if it is new."""
    updates = seat.read(topic, slot)
    return json.loads(updates[-1].arrays["json"].tobytes()) if updates else None
