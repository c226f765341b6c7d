"""Writing files so that a reader, or a crash, sees the old content or the new."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from .errors import DneError

DRAFT = ".draft-"


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    # safetensors reads memory in order, whatever the strides say.
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(ordered))


def write_atomically(path: Path, content: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(content)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`."""
    draft = path.with_name(f"{DRAFT}{secrets.token_hex(4)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DneError(f"cannot write {path}: {error.strerror or error}") from error
