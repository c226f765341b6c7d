"""What agents tell the supervisor. It travels on the board, so nobody waits for anybody."""

import json
from typing import Any

import numpy as np

from ..board.protocol import Seat

POLICY, PROGRESS, FAILURE = "policy", "progress", "failure"


def send(seat: Seat, topic: str, message: dict[str, Any]) -> None:
    seat.publish(topic, lambda: {"json": np.frombuffer(json.dumps(message).encode(), np.uint8)})


def receive(seat: Seat, topic: str, slot: int) -> dict[str, Any] | None:
    """The latest message, if it is new."""
    updates = seat.read(topic, slot)
    return json.loads(updates[-1].arrays["json"].tobytes()) if updates else None
