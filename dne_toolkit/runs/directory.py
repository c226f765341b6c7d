"""The files of a run. docs/run-format.md describes them."""

import itertools
import json
import os
import platform
import time
from contextlib import suppress
from importlib import metadata
from io import FileIO
from pathlib import Path
from typing import Any

import safetensors

from ..backend import Arrays
from ..errors import DneError, InputError
from ..files import DRAFT, write_arrays, write_atomically
from .config import Config, read_file, to_yaml

FORMAT = 1
_PACKAGES = (
    "dne-toolkit", "torch", "numpy", "stable-baselines3", "sb3-contrib", "gymnasium", "minigrid", "envpool",
    "vizdoom", "ale-py", "mujoco", "gymnasium-robotics", "ray",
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


def _read_arrays(path: Path, prefix: str = "") -> Arrays:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith(prefix)}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


class RunDirectory:
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self.manifest = path, manifest
        self._lock: FileIO | None = None

    @classmethod
    def create(cls, out: str | os.PathLike | None, settings: Config, policy: dict[str, Any]) -> "RunDirectory":
        """With no `out`, a new directory under runs/."""
        if out is None:
            stem = time.strftime("%Y%m%d-%H%M%S")
            names = (Path("runs", f"{stem}-{n}" if n > 1 else stem) for n in itertools.count(1))
            path = next(name for name in names if _claim(name))
        elif not _claim(path := Path(out).expanduser()):
            raise InputError(f"{path} exists and is not an empty directory; a run never overwrites. Choose another")
        run = cls(path.absolute(), {"format": FORMAT, "versions": _versions(), "policy": policy}).lock()
        run.reopen(settings)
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
        return cls(path.absolute(), manifest)

    def lock(self) -> "RunDirectory":
        """Become the run's one writer, until `close` or the end of this process. Its forks hold no such lock."""
        import fcntl  # needs POSIX, which loading a policy does not

        try:
            self._lock = FileIO(self.path / ".lock", "a")
        except OSError as error:
            raise DneError(f"cannot write in {self.path}: {error.strerror}") from error
        try:
            fcntl.lockf(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            self.close()
            raise InputError(f"another process is writing the run in {self.path}") from None
        return self

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def reopen(self, settings: Config) -> None:
        """Mark the run as going on under `settings`, and clear what a killed writer left."""
        write_atomically(self.path / "settings.yaml", to_yaml(settings))
        for stale in [self.path / "summary.json", *self.path.glob(f"{DRAFT}*"), *self.path.glob(f"*/{DRAFT}*")]:
            stale.unlink(missing_ok=True)

    def read_json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"{self.path / name} is damaged: {error!r}") from error

    def store(self, folder: str, agent: int, arrays: Arrays) -> None:
        write_arrays(self._stored(folder, agent), arrays)

    def read_stored(self, folder: str, agent: int, prefix: str = "") -> Arrays:
        """Those of an agent's arrays whose names begin with `prefix`. Empty if it has stored none."""
        path = self._stored(folder, agent)
        return _read_arrays(path, prefix) if path.exists() else {}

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
        return _read_arrays(path)

    def _stored(self, folder: str, agent: int) -> Path:
        return self.path / folder / f"agent-{agent}.safetensors"

    def _policy(self, agent: int | None) -> Path:
        return self.path / "policies" / f"{'best' if agent is None else f'agent-{agent}'}.safetensors"
