"""Visits over time: a row of maps for each agent, and one for the team."""

from html import escape

import numpy as np

from .charts import colour, short
from .places import Places

_PHASES, _MAX_AGENTS, _SHADES = 4, 8, 6
_WALL = "#3b3f46"
_CELLS = {"wall": f'fill="{_WALL}"'} | {
    kind: f'fill="none" stroke="{shade}" stroke-width=".15"'
    for kind, shade in (("door", "#8a6a2f"), ("goal", "#1c9c35"), ("lava", "#ff3b1a"))
}


def heatmaps(places: Places, total_steps: int) -> str:
    spans = [(phase / _PHASES, (phase + 1) / _PHASES) for phase in range(_PHASES)] + [(0, 1)]
    counts = np.array([[places.counts(agent, *span) for span in spans] for agent in places.cells])
    agents, most = list(places.cells), counts.max((0, 2, 3))
    rows = [
        (
            f"Agent {agent}",
            [_map(places, counts[i, k], most[k], np.full(counts.shape[2:], agent)) for k in range(len(spans))],
        )
        for i, agent in enumerate(agents[:_MAX_AGENTS])
    ]
    if len(agents) > 1:
        totals, owners = counts.sum(0), np.array(agents)[counts.argmax(0)]
        owners[counts.max(0) < 2 / 3 * totals] = -1
        rows.append(
            ("Team", [_map(places, total, total.max(), owner) for total, owner in zip(totals, owners, strict=True)])
        )
    heads = [f"{short(start * total_steps)} to {short(end * total_steps)} steps" for start, end in spans[:-1]]
    lines = ["".join(f"<th>{head}</th>" for head in ("", *heads, "Whole run"))]
    lines += [f"<th>{name}</th>" + "".join(f"<td>{drawn}</td>" for drawn in maps) for name, maps in rows]
    ends = places.low + places.step * [places.width, places.height]
    axes = zip(("Across", "Down" if places.downwards else "Up"), places.axes, places.low, ends, strict=False)
    notes = [f"{side}: {name}, {low:.3g} to {high:.3g}." for side, name, low, high in axes]
    notes.append("Darker cells had more of the sampled visits, on a logarithmic scale.")
    if len(agents) > 1:
        notes.append("The team's cells are grey unless one agent made two thirds of their visits.")
    if "cells" in places.drawing:
        notes.append("The map shows what stays the same between layouts.")
    if len(places.names) > 2:
        notes.append(f"Choose others of the {len(places.names)} dimensions with --dims.")
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'{_drawing(places)}<table class="maps">{table}</table><p class="note">{escape(" ".join(notes))}</p>'


def _map(places: Places, counts: np.ndarray, most: int, owners: np.ndarray) -> str:
    shades, parts = np.ceil(np.log1p(counts) / np.log1p(max(most, 1)) * _SHADES).astype(int), []
    for owner, shade in np.unique(np.stack([owners[counts > 0], shades[counts > 0]], 1), axis=0).tolist():
        ys, xs = np.nonzero((owners == owner) & (shades == shade))
        squares = _squares(xs, ys if places.downwards else places.height - 1 - ys)
        parts.append(
            f'<path d="{squares}" fill="{colour(owner) if owner >= 0 else "#777"}" opacity="{shade / _SHADES:.2f}"/>'
        )
    ratio = min(max(places.width / places.height, 0.5), 4) if places.downwards or places.height == 1 else 1
    return (
        f'<svg class="map" viewBox="0 0 {places.width} {places.height}" preserveAspectRatio="none" '
        f'style="aspect-ratio:{ratio:.2f}">{"".join(parts)}<use href="#map"/></svg>'
    )


def _squares(xs: np.ndarray, ys: np.ndarray) -> str:
    return "".join(f"M{x:g} {y:g}h1v1h-1z" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))


def _drawing(places: Places) -> str:
    """The env's map, in cells, for every heatmap to reuse."""
    parts = []
    visited = np.sum([places.counts(agent) for agent in places.cells], 0)
    for kind, style in _CELLS.items():
        if chosen := [cell[:2] for cell in places.drawing.get("cells", ()) if cell[2] == kind]:
            spots = (np.array(chosen, float) - places.low) // places.step
            if kind == "wall":  # one that an agent stood in is not in every layout
                spots = spots[visited[*spots.astype(int).T[::-1]] == 0]
            parts.append(f'<path d="{_squares(*spots.T)}" {style}/>')
    walls = (np.reshape(places.drawing.get("walls", ()), (-1, 2, 2)) - places.low) / places.step
    lines = "".join("M{:.2f} {:.2f}L{:.2f} {:.2f}".format(*wall.ravel()) for wall in walls)
    parts.append(f'<path d="{lines}" stroke="{_WALL}" vector-effect="non-scaling-stroke"/>')
    return f'<svg width="0" height="0" class="hidden"><defs><g id="map">{"".join(parts)}</g></defs></svg>'
