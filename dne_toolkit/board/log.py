"""One topic of one slot: a file in shared memory that holds a whole state and then its changes.

Bytes are never overwritten. A whole state arrives by rename and changes are appended with a checksum,
so a reader needs no lock, and a writer that is frozen or killed leaves only a tail that does not verify.
Plain writes also turn a full file system into an error, where a mapped segment would give SIGBUS.
"""

import os
import struct
from io import FileIO
from pathlib import Path

import xxhash

from ..errors import DneError
from .protocol import Update
from .records import Writer, unpack

_HEADER = struct.Struct("<QQQ")  # version, length, checksum


class FileWriter(Writer):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def write(self, version: int, whole: bool, parts: list[memoryview]) -> None:
        checksum, draft = xxhash.xxh3_64(), self._path.with_suffix(".draft")
        for part in parts:
            checksum.update(part)
        try:
            with open(draft, "wb") if whole else open(self._path, "ab") as file:
                file.writelines([_HEADER.pack(version, sum(map(len, parts)), checksum.intdigest()), *parts])
            if whole:
                draft.replace(self._path)
        except OSError as error:
            draft.unlink(missing_ok=True)  # which leaves room to report the failure
            raise DneError(f"cannot write to the board in {self._path.parent}: {error.strerror}") from error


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
                updates.append(Update(version, self._offset == 0, unpack(payload)))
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
