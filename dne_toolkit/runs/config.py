"""Settings as users give them: YAML files, KEY=VALUE pairs and nested mappings."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from ..errors import InputError

Config = dict[str, Any]
_MAX_FILE_BYTES = 1 << 20
_MAX_VALUES = 100_000  # YAML aliases can make a small file huge
# The setting that a section means when it is given as one value, as in `backend: icm`.
_SHORTHAND = {"env": "id", "backend": "name", "episodic": "name", "learner": "name", "launcher": "name"}


def _parse(source: bytes | str, origin: str) -> Any:
    try:
        value = YAML(typ="safe", pure=True).load(source)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(f"{origin} is not valid YAML{f', line {mark.line + 1}' if mark else ''}: {problem}") from error
    pending, seen = [value], 0
    while pending:
        item, seen = pending.pop(), seen + 1
        pending += item.values() if isinstance(item, dict) else item if isinstance(item, list) else ()
        if seen > _MAX_VALUES:
            raise InputError(f"{origin} holds more than {_MAX_VALUES} values")
    return value


def read_file(path: str | os.PathLike) -> Config:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than 1 MB, which no settings file is")
    config = _parse(content, str(path))
    if not isinstance(config, dict):
        held = "nothing" if config is None else f"a {type(config).__name__}"
        raise InputError(f"{path} must hold `name: value` lines, but holds {held}")
    return config


def read_assignment(assignment: str) -> Config:
    key, equals, value = assignment.partition("=")
    if not (equals and key.strip()):
        raise InputError(f"a setting is given as KEY=VALUE, got {assignment!r}")
    return {key.strip(): _parse(value, f"the value of {key}")}


def to_yaml(config: Config) -> bytes:
    yaml, stream = YAML(typ="safe", pure=True), io.BytesIO()
    yaml.default_flow_style = False
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(config, stream)
    return stream.getvalue()


def merge(*layers: Mapping[str, Any]) -> Config:
    """One nested config in which later layers win. Top-level keys may be dotted paths."""
    merged: Config = {}
    for layer in layers:
        for key, value in layer.items():
            section, *path = str(key).split(".")
            for part in reversed(path):
                value = {part: value}
            if section in _SHORTHAND and value is None:
                raise InputError(f"{section} is empty; name one, or leave the setting out")
            if section in _SHORTHAND and not isinstance(value, Mapping):
                value = {_SHORTHAND[section]: value}
            earlier = merged.get(section)
            # Another plugin has other settings, so those of the one it replaces go with it.
            named = _SHORTHAND.get(section) == "name" and earlier and "name" in earlier
            if named and value.get("name", earlier["name"]) != earlier["name"]:  # type: ignore[index]
                earlier = None
            merged[section] = overlay(earlier, value)
    return merged


def flattened(config: Mapping[str, Any], prefix: str = "") -> Config:
    """Every value under its dotted path."""
    flat: Config = {}
    for key, value in config.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def overlay(base: Any, top: Any) -> Any:
    if not isinstance(top, Mapping):
        return top
    base = base if isinstance(base, Mapping) else {}
    return {**base, **{key: overlay(base.get(key), value) for key, value in top.items()}}
