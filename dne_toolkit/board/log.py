"""One topic of one slot: a file in shared memory that holds a whole state and then its changes.

Bytes are never overwritten. A whole state arrives by rename and changes are appended with a checksum,
so a reader needs no lock, and a writer that is frozen or killed leaves only a tail that does not verify.
Plain writes also turn a full file system into an error, where a mapped segment would give SIGBUS.
"""

import json
import os
import struct
import time
from collections.abc import Callable
from io import FileIO
from pathlib import Path

import numpy as np
import xxhash

from ..backend import Arrays
from ..errors import DneError
from .protocol import Update

_HEADER = struct.Struct("<QQQ")  # version, length, checksum
_ALIGNMENT = 16
_MIN_CHANGES = 1 << 18  # bytes of changes that are never worth a new whole state


def _pack(arrays: Arrays) -> list[memoryview]:
    """An index line, then each array's own memory. A file format's library would copy it twice more."""
    index = json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()]).encode() + b"\n"
    parts = [memoryview(index), *(np.ravel(array).view(np.uint8).data for array in arrays.values())]
    return [piece for part in parts for piece in (part, memoryview(bytes(-len(part) % _ALIGNMENT)))]


def _unpack(payload: bytearray) -> Arrays:
    offset, arrays = payload.index(b"\n") + 1, {}
    for name, dtype, shape in json.loads(payload[:offset]):
        offset += -offset % _ALIGNMENT
        arrays[name] = np.ndarray(shape, dtype, payload, offset)
        offset += arrays[name].nbytes
    return arrays


class Writer:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._version = time.time_ns()  # above every version of an earlier writer of this slot
        self._room = -1  # bytes of changes until writing the whole state again has paid for itself

    def publish(self, whole: Callable[[], Arrays], changes: Arrays | None) -> None:
        self._version += 1
        try:
            if changes is not None and self._room >= 0:
                self._room -= self._write(self._path, "ab", changes)
            if changes is None or self._room < 0:
                draft = self._path.with_suffix(".draft")
                size = self._write(draft, "wb", whole())
                draft.replace(self._path)
                self._room = max(size, _MIN_CHANGES)
        except OSError as error:
            self._room = -1  # the tail may be torn, so the next version starts a new file
            raise DneError(f"cannot write to the board in {self._path.parent}: {error.strerror}") from error

    def _write(self, path: Path, mode: str, arrays: Arrays) -> int:
        parts, checksum = _pack(arrays), xxhash.xxh3_64()
        for part in parts:
            checksum.update(part)
        length = sum(map(len, parts))
        with open(path, mode) as file:
            file.writelines([_HEADER.pack(self._version, length, checksum.intdigest()), *parts])
        return length


class Reader:
    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._file: FileIO | None = None
        self._offset = 0
        self._version = -1

    def read(self) -> list[Update]:
        try:
            newest = os.stat(self._path)
        except FileNotFoundError:
            return []
        # A replaced file stays readable while it is open, and its last changes spare us the new whole state.
        updates = self._drain()
        if self._file is None or not os.path.samestat(newest, os.fstat(self._file.fileno())):
            self.close()
            self._file, self._offset = FileIO(self._path), 0
            later = self._drain()
            updates = later if later and later[0].whole else updates + later
        return updates

    def _drain(self) -> list[Update]:
        updates: list[Update] = []
        while self._file and len(header := self._bytes(self._offset, _HEADER.size)) == _HEADER.size:
            version, length, checksum = _HEADER.unpack(header)
            if version != self._version:
                payload = self._bytes(self._offset + _HEADER.size, length)
                if len(payload) < length or xxhash.xxh3_64_intdigest(payload) != checksum:
                    break
                updates.append(Update(version, self._offset == 0, _unpack(payload)))
            self._version = version
            self._offset += _HEADER.size + length
        return updates

    def _bytes(self, offset: int, length: int) -> bytearray:
        assert self._file
        data, filled = bytearray(length), 0
        # One call reads at most 2 GB.
        while filled < length and (
            count := os.preadv(self._file.fileno(), [memoryview(data)[filled:]], offset + filled)
        ):
            filled += count
        return data if filled == length else bytearray()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None
