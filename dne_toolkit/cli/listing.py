"""The text of `dne plugins`."""

import inspect
import json
from collections.abc import Iterator

from .. import registry
from ..settings import Settings


def setting_rows(model: type[Settings], section: str) -> Iterator[tuple[str, str, str]]:
    """Each setting's dotted name, default and help."""
    for name, field in model.model_fields.items():
        default = "" if field.is_required() else json.dumps(field.get_default(call_default_factory=True), default=str)
        yield f"{section}.{name}".removeprefix("."), default, field.description or ""


def summary(cls: type) -> str:
    return " ".join(inspect.cleandoc(cls.__doc__ or "").split("\n\n")[0].split())


def plugin_lines() -> Iterator[str]:
    for kind in ("backend", "learner", "env adapter"):
        yield f"{kind.capitalize()}s"
        if kind == "backend":
            yield f"  {registry.NONE}\n      No bonus: the control."
        for name, entries in sorted(registry.entries(kind).items()):
            for entry in entries:
                notes = ["episodic"] * getattr(entry.cls, "episodic", False) + ["NAME TAKEN TWICE"] * (len(entries) > 1)
                yield "  ".join(["", name, f"from {entry.origin}", *(f"[{note}]" for note in notes)])
                if text := summary(entry.cls):
                    yield f"      {text}"
                for key, default, text in setting_rows(getattr(entry.cls, "Settings", Settings), kind):
                    yield f"      {f'{key}={default}':36} {text}".rstrip()
        yield ""
    yield "A run replaces some of these defaults to suit the env's spaces; its settings.yaml has the values used."
