"""One HTML file that needs nothing else: no script, no font, no network."""

import os
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from ..errors import InputError
from ..files import write_atomically


def page_path(given: str | os.PathLike) -> Path:
    """Refuses other suffixes, so that a slip does not overwrite a user's data."""
    path = Path(given).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a page's name must end in .html, got {path.name!r}")
    return path


def write_page(path: Path, title: str, sections: Iterable[tuple[str, str]]) -> None:
    """`sections` are headings, as text, with their content, as HTML. Empty ones are left out."""
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    body = "".join((f"<h2>{escape(head)}</h2>" if head else "") + content for head, content in sections if content)
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
        f"<title>{escape(title)}</title><style>{style}</style><h1>{escape(title)}</h1>{body}</html>\n"
    )
    write_atomically(path, page.encode(errors="replace"))


def grid(charts: Iterable[str]) -> str:
    joined = "".join(charts)
    return joined and f'<div class="charts">{joined}</div>'


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [("th", header), *(("td", row) for row in rows)]
    cells = ("".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row) for tag, row in lines)
    return f'<table class="data">{"".join(f"<tr>{row}</tr>" for row in cells)}</table>' if rows else ""
