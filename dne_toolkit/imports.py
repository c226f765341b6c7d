"""Objects that settings name as `module:attribute`."""

from importlib import import_module
from typing import Any

from .errors import InputError, unknown


def import_object(reference: str, kind: str, base: type | None = None) -> Any:
    """With `base`, only a subclass of it is accepted, so that a settings file cannot call any function."""
    module_name, _, attribute = reference.partition(":")
    try:
        found = import_module(module_name)
    except Exception as error:
        raise InputError(f"the {kind} {reference!r} could not be imported: {error!r}") from error
    if attribute:
        if not hasattr(found, attribute):
            raise unknown(kind, attribute, dir(found))
        found = getattr(found, attribute)
    if base and not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"the {kind} {reference!r} must be module:Class, for a subclass of {base.__name__}")
    return found
