"""Errors whose message alone tells the user what to change."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class DneError(Exception):
    """The base of every error that the toolkit raises on purpose."""


class InputError(DneError, ValueError):
    """A setting, name, space or file that cannot be used."""


class NotFiniteError(DneError, ValueError):
    """An env or a backend produced NaN or infinity."""


def last_line(cause: str) -> str:
    """Of a traceback, that is the exception itself."""
    return cause.strip().rpartition("\n")[2]


def unknown(kind: str, given: object, allowed: Iterable[str]) -> InputError:
    names = sorted(allowed)
    by_lower = {name.lower(): name for name in names}
    typed = str(given).lower()
    nearest = [name for name in by_lower if name.endswith(f"-{typed}")] or get_close_matches(typed, by_lower, 1, 0.5)
    message = f"unknown {kind} {given!r}."
    if nearest:
        message += f" Did you mean {by_lower[nearest[0]]!r}?"
    if 0 < len(names) <= 30:
        message += f" Choose from: {', '.join(names)}."
    return InputError(message)


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f'{purpose} needs the package {error.name!r}. In the dne-toolkit checkout, run: pip install ".[{extra}]"'
        ) from error
