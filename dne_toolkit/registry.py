"""Finds plugins: installed ones, and backends or learners in a local file or script."""

import importlib.util
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import cloudpickle
import pluggy
import xxhash
from gymnasium.envs.registration import EnvSpec, load_env_creator

from . import hookspecs
from .adapter import EnvAdapter
from .backend import Backend
from .errors import InputError, unknown
from .learner import Learner
from .settings import validate

NONE = "none"
_KINDS: dict[str, tuple[str, type]] = {
    "backend": ("dne_backends", Backend),
    "learner": ("dne_learners", Learner),
    "env adapter": ("dne_env_adapters", EnvAdapter),
}


@dataclass(frozen=True)
class Entry:
    cls: Any
    origin: str


@dataclass(frozen=True)
class Choice:
    """A plugin's class with its checked settings. `name` finds the class again."""

    name: str
    cls: Any
    settings: Any

    def section(self) -> dict[str, Any]:
        return {"name": self.name, **self.settings.model_dump(mode="json")}


def _broken(origin: str, error: Exception) -> None:
    warnings.warn(f"the plugin {origin} is broken and was skipped: {error!r}", stacklevel=2)


@cache
def manager() -> pluggy.PluginManager:
    plugins = pluggy.PluginManager(hookspecs.PROJECT)
    plugins.add_hookspecs(hookspecs)
    for point in entry_points(group=hookspecs.PROJECT):
        origin = f"{point.value} ({point.dist.name} {point.dist.version})" if point.dist else point.value
        try:
            plugins.register(point.load(), origin)
        except Exception as error:
            plugins.unregister(name=origin)
            _broken(origin, error)
    return plugins


@cache
def entries(kind: str) -> dict[str, list[Entry]]:
    """The installed plugins of a kind, by name. A name with several entries is an error when used."""
    hook, base = _KINDS[kind]
    found: dict[str, list[Entry]] = {}
    for implementation in getattr(manager().hook, hook).get_hookimpls():
        try:
            classes = {cls.name: _checked(cls, base) for cls in implementation.function()}
        except Exception as error:
            _broken(implementation.plugin_name, error)
            continue
        for name, cls in classes.items():
            found.setdefault(name, []).append(Entry(cls, implementation.plugin_name))
    return found


def installed(kind: str, name: str) -> Any:
    found = entries(kind)
    if name not in found:
        raise unknown(kind, name, [*found, NONE] if kind == "backend" else found)
    if len(found[name]) > 1:
        origins = " and ".join(entry.origin for entry in found[name])
        raise InputError(f"the {kind} name {name!r} is taken by both {origins}. Uninstall or rename one")
    return found[name][0].cls


def find(kind: str, name: Any) -> Any:
    """The class for a name, a file or a class."""
    if not isinstance(name, str | os.PathLike):
        return _checked(name, _KINDS[kind][1])
    name = os.fspath(name)
    return _from_file(kind, name) if name.endswith(".py") or ".py:" in name else installed(kind, name)


def choose(
    kind: str, given: Any, section: str, defaults: Mapping[str, Any] | None = None, found: Any = None
) -> Choice | None:
    """Resolve a name, a file, a class, or a mapping of `name` and settings. None stands for no backend.

    Of `defaults`, only those that the plugin declares apply. `found` is its class, if `find` has given that
    already: a plugin's file should run once.
    """
    values = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = values.pop("name", None)
    if kind == "backend" and name in (None, NONE):
        if values:
            raise InputError(f"{section}.{next(iter(values))} is set, but the {section} is {NONE!r}")
        return None
    if isinstance(name, os.PathLike):
        name = os.fspath(name)
    cls = found or find(kind, name)
    known = {key: value for key, value in (defaults or {}).items() if key in cls.Settings.model_fields}
    settings = validate(cls.Settings, known | values, section)
    return Choice(name if isinstance(name, str) else cls.name, cls, settings)


def adapters() -> list[EnvAdapter]:
    return [installed("env adapter", name)() for name in entries("env adapter")]


def env_class(spec: EnvSpec | None) -> Any:
    """The class, or other callable, that makes the env of `spec`."""
    entry_point = spec.entry_point if spec else None
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def adapter_for(env_class: Any) -> EnvAdapter:
    claiming = (adapter for adapter in adapters() if isinstance(env_class, type) and adapter.claims(env_class))
    return next(claiming, EnvAdapter())


def adapter_by_marker(has_attribute: Callable[[str], bool]) -> EnvAdapter:
    return next((adapter for adapter in adapters() if adapter.marker and has_attribute(adapter.marker)), EnvAdapter())


def announce(event: dict[str, Any]) -> None:
    """Tell every plugin of a run's event. A plugin that fails must not end the run."""
    for implementation in manager().hook.dne_event.get_hookimpls():
        try:
            implementation.function(*(event for _ in implementation.argnames))
        except Exception as error:
            _broken(implementation.plugin_name, error)


def _checked(cls: Any, base: type) -> Any:
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise InputError(f"expected a name or a subclass of dne_toolkit.{base.__name__}, got {cls!r}")
    if inspect.isabstract(cls):
        missing = ", ".join(sorted(cls.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"the class {cls.__name__} must define: {missing}")
    if not isinstance(getattr(cls, "name", None), str):
        raise InputError(f'the class {cls.__name__} must have a name, as in: name = "mine"')
    return cls


def _from_file(kind: str, reference: str) -> Any:
    """The class in `path.py`, or the one named in `path.py:Class`."""
    stem, _, wanted = reference.rpartition(".py")
    path, wanted, base = Path(f"{stem}.py").expanduser().resolve(), wanted.removeprefix(":"), _KINDS[kind][1]
    spec = importlib.util.spec_from_file_location(f"dne_local_{xxhash.xxh32_hexdigest(bytes(path))}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"the {kind} file {path} does not exist")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise InputError(f"the {kind} file {path} failed to load: {error!r}") from error
    cloudpickle.register_pickle_by_value(module)  # an agent's interpreter cannot import it by name
    classes = {
        name: cls
        for name, cls in inspect.getmembers(module, inspect.isclass)
        if issubclass(cls, base) and cls.__module__ == spec.name
    }
    if wanted and wanted not in classes:
        raise unknown(f"{kind} class", wanted, classes)
    if not wanted and len(classes) != 1:
        raise InputError(
            f"{path} defines {len(classes)} subclasses of {base.__name__}; define one, or name one as {path.name}:Class"
        )
    return _checked(classes[wanted or next(iter(classes))], base)
