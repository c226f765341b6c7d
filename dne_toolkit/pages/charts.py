"""Line charts as SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8a7f00", "#7b4fa3")
TEAM = "#222222"
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 440, 230, 52, 36, 10
_POINTS, _ALL_POINTS = 300, 3000  # of a line, and of a chart


class Line(NamedTuple):
    name: str
    colour: str
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    dots: bool = False


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def short(number: float) -> str:
    """1500000 as 1.5M."""
    size, suffix = next((pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(number) >= pair[0]), (1, ""))
    return f"{number / size + 0:.4g}{suffix}"


def legend(lines: Sequence[Line]) -> str:
    keys = (f'<span><i style="background:{line.colour}"></i>{escape(line.name)}</span>' for line in lines[:32])
    return f'<div class="legend">{"".join(keys)}</div>'


def chart(title: str, x_label: str, lines: Sequence[Line]) -> str:
    ys = np.concatenate([part for line in lines for part in (line.y, *(line.band or ()))])
    x_ticks, y_ticks = _ticks(0, max(line.x.max() for line in lines)), _ticks(ys.min(), ys.max())

    def across(x: np.ndarray) -> np.ndarray:
        return np.interp(x, x_ticks[[0, -1]], [_LEFT, _WIDTH - 2 * _MARGIN])

    def down(y: np.ndarray) -> np.ndarray:
        return np.interp(y, y_ticks[[0, -1]], [_HEIGHT - _BOTTOM, _MARGIN])

    def path(x: np.ndarray, y: np.ndarray) -> str:
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across(x), down(y), strict=True))

    parts = [f'<text x="{(_WIDTH + _LEFT) / 2}" y="{_HEIGHT - 3}" text-anchor="middle">{escape(x_label)}</text>']
    for tick, y in zip(y_ticks, down(y_ticks), strict=True):
        parts.append(f'<path class="rule" d="M{_LEFT} {y:.1f}H{_WIDTH - 2 * _MARGIN}"/>')
        parts.append(f'<text x="{_LEFT - 5}" y="{y + 4:.1f}" text-anchor="end">{short(tick)}</text>')
    for tick, x in zip(x_ticks, across(x_ticks), strict=True):
        parts.append(f'<text x="{x:.1f}" y="{_HEIGHT - _BOTTOM + 15}" text-anchor="middle">{short(tick)}</text>')
    for line in lines:
        xs, values = (_thinned(part, min(_POINTS, _ALL_POINTS // len(lines))) for part in (line.x, line.y))
        if line.band:
            outline = path(np.r_[line.x, line.x[::-1]], np.r_[line.band[0], line.band[1][::-1]])
            parts.append(f'<polygon points="{outline}" fill="{line.colour}" opacity=".15"/>')
        if line.dots or len(xs) == 1:
            shape = "".join(f"M{point}h0" for point in path(xs, values).split())
            parts.append(f'<path class="dots" d="{shape}" stroke="{line.colour}"/>')
        else:
            parts.append(f'<polyline points="{path(xs, values)}" stroke="{line.colour}"/>')
    svg = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{escape(title)}</figcaption>{svg}{legend(lines)}</figure>"


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    """The means of at most `most` runs of neighbours."""
    starts = np.unique(np.linspace(0, len(values), most, endpoint=False).astype(int))
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))


def _ticks(low: float, high: float) -> np.ndarray:
    """Round numbers that span the range."""
    if high - low <= 1e-4 * abs(high):
        low, high = low - abs(low) / 2, high + (abs(high) / 2 or 1)
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * size for size in (1, 2, 5, 10, 20) if unit * size * 6 >= high - low)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step
