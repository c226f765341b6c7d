"""What every board stores for a topic: a whole state, and then its changes."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from ..backend import Arrays

_ALIGNMENT = 16
MIN_CHANGES = 1 << 18  # bytes of changes that are never worth a new whole state


def pack(arrays: Arrays) -> list[memoryview]:
    """An index line, then each array's own memory. A file format's library would copy it twice more."""
    index = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()]).encode() + b"\n"
    parts = [memoryview(index), *(np.ravel(array).view(np.uint8).data for array in arrays.values())]
    return [piece for part in parts for piece in (part, memoryview(bytes(-len(part) % _ALIGNMENT)))]


def unpack(payload: bytearray) -> Arrays:
    offset, arrays = payload.index(b"\n") + 1, {}
    for name, dtype, shape in json.loads(payload[:offset]):
        offset += -offset % _ALIGNMENT
        arrays[name] = np.ndarray(shape, dtype, payload, offset)
        offset += arrays[name].nbytes
    return arrays


class Writer(ABC):
    """Writes changes until they outgrow the whole state, and then the whole state again, as the same version."""

    def __init__(self) -> None:
        self._version = time.time_ns()  # unlike every version of an earlier writer of this slot
        self._room = -1  # bytes of changes until writing the whole state again has paid for itself

    def publish(self, whole: Callable[[], Arrays], changes: Arrays | None) -> None:
        self._version += 1
        room, self._room = self._room, -1  # a failed write may leave a torn tail, so the next one starts anew
        if changes is not None and room >= 0:
            self.write(self._version, False, parts := pack(changes))
            room -= sum(map(len, parts))
        if changes is None or room < 0:
            self.write(self._version, True, parts := pack(whole()))
            room = max(sum(map(len, parts)), MIN_CHANGES)
        self._room = room

    @abstractmethod
    def write(self, version: int, whole: bool, parts: list[memoryview]) -> None: ...
