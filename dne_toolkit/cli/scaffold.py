"""The package that `dne new-plugin` writes."""

import re
import shlex
from pathlib import Path
from string import Template

from .. import registry
from ..errors import InputError
from ..files import write_atomically

_TEMPLATES = Path(__file__).parent / "template"


def write_plugin(name: str, directory: Path | None) -> str:
    """Write the package, and return what to do next."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise InputError(
            f"a plugin's name is words of letters and digits joined by - or _, as in my-bonus; got {name!r}"
        )
    module = f"dne_{name.lower().replace('-', '_')}"
    if name == registry.NONE or name in registry.entries("backend") or module == "dne_toolkit":
        raise InputError(f"the name {name!r} is taken; see `dne plugins`")
    directory = (directory or Path(f"dne-{name}")).expanduser().absolute()
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not an empty directory; name a new one with --dir")
    words = {"name": name, "module": module, "cls": re.sub("[-_]", "", name.title()) + "Novelty"}
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "backend.py": f"{module}/__init__.py",
        "test_backend.py": f"tests/test_{module}.py",
    }
    for template, target in files.items():
        text = Template((_TEMPLATES / f"{template}.txt").read_text("utf-8")).substitute(words)
        write_atomically(directory / target, text.encode())
    where = shlex.quote(str(directory))
    return f"Wrote {directory}. Next:\n  pip install -e {where} pytest\n  pytest {where}\n  dne run --backend {name}"
