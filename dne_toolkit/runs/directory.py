"""The files of a run. docs/run-format.md describes them."""

import itertools
import json
import os
import platform
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from ..backend import Arrays
from ..errors import InputError
from ..files import write_arrays, write_atomically
from .config import Config, read_file, to_yaml

FORMAT = 1
_PACKAGES = (
    "dne-toolkit", "torch", "numpy", "stable-baselines3", "sb3-contrib", "gymnasium", "minigrid", "envpool",
    "vizdoom", "ale-py", "mujoco", "gymnasium-robotics",
)  # fmt: skip


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _claim(path: Path) -> bool:
    """Take a new or empty directory. Of two runs that try at once, one fails."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            return False
        (path / "policies").mkdir()
    except FileExistsError:
        return False
    except OSError as error:
        raise InputError(f"cannot create the run directory {path}: {error.strerror}") from error
    return True


class RunDirectory:
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest

    @classmethod
    def create(cls, out: str | os.PathLike | None, settings: Config, policy: dict[str, Any]) -> "RunDirectory":
        """With no `out`, a new directory under runs/."""
        if out is None:
            stem = time.strftime("%Y%m%d-%H%M%S")
            names = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
            path = next(name for name in names if _claim(name))
        elif not _claim(path := Path(out).expanduser()):
            raise InputError(f"{path} exists and is not an empty directory; a run never overwrites. Choose another")
        run = cls(path.absolute(), {"format": FORMAT, "versions": _versions(), "policy": policy})
        write_atomically(run.path / "settings.yaml", to_yaml(settings))
        run.write_json("run.json", run.manifest)
        return run

    @classmethod
    def open(cls, directory: str | os.PathLike) -> "RunDirectory":
        path = Path(directory).expanduser()
        try:
            manifest = json.loads((path / "run.json").read_bytes())
            newer = manifest["format"] > FORMAT
        except OSError as error:
            raise InputError(f"{path} is not a run directory: run.json: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path / 'run.json'} is damaged: {error!r}") from error
        if newer:
            raise InputError(
                f"{path} has format {manifest['format']}, and this release reads up to {FORMAT}. Upgrade dne-toolkit"
            )
        return cls(path, manifest)

    def settings(self) -> Config:
        return read_file(self.path / "settings.yaml")

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        write_atomically(self.path / name, json.dumps(content, indent=1).encode() + b"\n")

    def write_policy(self, arrays: Arrays, agent: int | None = None) -> None:
        write_arrays(self._policy(agent), arrays)

    def read_policy(self, agent: int | None = None) -> Arrays:
        path = self._policy(agent)
        if not path.is_file():
            saved = ", ".join(sorted(file.stem for file in path.parent.glob("*.safetensors"))) or "none"
            raise InputError(f"the run in {self.path} has no policy {path.stem!r}; it has: {saved}")
        try:
            return safetensors.numpy.load_file(path)
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged: {error}") from error

    def _policy(self, agent: int | None) -> Path:
        return self.path / "policies" / f"{'best' if agent is None else f'agent-{agent}'}.safetensors"
