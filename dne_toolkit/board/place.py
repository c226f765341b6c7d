"""A board's directory: private to its owner, and gone once no process holds it.

Holding is a shared flock, which the kernel drops however the process ends.
"""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from ..errors import DneError

_MIN_SHARED_MEMORY = 1 << 30  # a default Docker container has 64 MB; the page cache serves as well there
_held: set[int] = set()


def _root() -> Path:
    shared = Path("/dev/shm")
    usable = os.access(shared, os.W_OK) and shutil.disk_usage(shared).total >= _MIN_SHARED_MEMORY
    return shared if usable else Path(tempfile.gettempdir())


def directory_of(name: str) -> Path:
    return _root() / f"dne-board-{os.getuid()}-{name}"


def _lock(path: Path, operation: int) -> int | None:
    """A descriptor that holds the lock, or None if the directory went away meanwhile."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    with suppress(FileNotFoundError, BlockingIOError):
        status = os.fstat(descriptor)
        if status.st_uid != os.getuid():
            os.close(descriptor)
            raise PermissionError(0, "it belongs to another user")
        fcntl.flock(descriptor, operation)
        if os.path.samestat(status, path.stat()):
            return descriptor
    os.close(descriptor)
    return None


def hold(path: Path) -> int:
    sweep()
    try:
        while True:
            with suppress(FileExistsError):
                path.mkdir(mode=0o700)
            if (descriptor := _lock(path, fcntl.LOCK_SH)) is not None:
                _held.add(descriptor)
                return descriptor
    except OSError as error:
        raise DneError(f"cannot open the board in {path}: {error.strerror}") from error


def release(descriptor: int) -> None:
    if descriptor in _held:
        _held.remove(descriptor)
        os.close(descriptor)
    sweep()


def leave_all() -> None:
    """For a process that is about to exit. A fork holds all that its parent held."""
    for descriptor in list(_held):
        release(descriptor)


def sweep() -> None:
    """Remove this user's boards that nobody holds, those of killed runs too."""
    pattern = directory_of("*")
    for path in pattern.parent.glob(pattern.name):
        with suppress(OSError):
            if (descriptor := _lock(path, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                shutil.rmtree(path, ignore_errors=True)
                os.close(descriptor)
