"""Writing files so that a reader, or a crash, sees the old content or the new."""

import os
import secrets
from pathlib import Path

import numpy as np
import safetensors.numpy

from .errors import DneError


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    # safetensors reads memory in order, whatever the strides say.
    ordered = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(ordered))


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DneError(f"cannot write {path}: {error.strerror}") from error
