"""An SVG chart of the step at each size, on a shared log scale."""

from __future__ import annotations

import math
from collections.abc import Iterator
from html import escape

from .catalogue import ALLOCATORS, Allocator, workloads
from .results import Results
from .tables import three_digits

_PANELS = ("step-4K", "step-1M", "step-16M", "step-256M")
_COLUMNS = 2
_LABELS, _PLOT, _GUTTER, _ROW, _HEADING = 130, 250, 60, 18, 40  # pixels
_OURS, _PEER, _GRID = "#1a7f37", "#8c959f", "#d8dee4"

_Bars = list[tuple[Allocator, float]]  # microseconds


def _panel(title: str, bars: _Bars, decades: range) -> Iterator[str]:
    def x(microseconds: float) -> float:
        return _LABELS + _PLOT * (math.log10(microseconds) - decades[0]) / (len(decades) - 1)

    bottom = _HEADING + _ROW * len(bars)
    yield f'<text x="{_LABELS}" y="{_HEADING - 10}" font-weight="bold">{escape(title)} (µs)</text>'
    for tick in (10.0**decade for decade in decades):
        yield f'<path d="M{x(tick):.1f} {_HEADING}V{bottom}" stroke="{_GRID}"/>'
        yield f'<text x="{x(tick):.1f}" y="{bottom + 14}" text-anchor="middle">{tick:g}</text>'
    for index, (allocator, value) in enumerate(bars):
        top = _HEADING + _ROW * index
        yield (
            f'<text x="{_LABELS - 6}" y="{top + 13}" text-anchor="end">'
            f"{escape(allocator.title)}</text>"
        )
        yield (
            f'<rect x="{_LABELS}" y="{top + 2}" width="{x(value) - _LABELS:.1f}" '
            f'height="{_ROW - 4}" fill="{_OURS if allocator.pooled else _PEER}"/>'
        )
        yield f'<text x="{x(value) + 4:.1f}" y="{top + 13}">{three_digits(value)}</text>'


def draw(results: Results) -> str | None:
    """None if the results hold none of its workloads."""
    titles = {workload.name: workload.title for workload in workloads()}
    contestants = [allocator for allocator in ALLOCATORS if allocator.group in ("plain", "async")]
    panels: dict[str, _Bars] = {}
    for name in _PANELS:
        bars = [(a, f.median * 1e6) for a in contestants if (f := results.figure(a.name, name))]
        if bars:
            panels[titles[name]] = bars
    if not panels:
        return None
    logs = [math.log10(value) for bars in panels.values() for _, value in bars]
    decades = range(math.ceil(min(logs)) - 1, math.ceil(max(logs)) + 1)
    width, height = _LABELS + _PLOT + _GUTTER, _HEADING + _ROW * len(contestants) + 24
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * _COLUMNS}" '
        f'height="{height * math.ceil(len(panels) / _COLUMNS)}" font-family="sans-serif" '
        'font-size="12" fill="#1f2328">',
        "<title>Microseconds for a step, on a log scale. Shorter is faster.</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, (title, bars) in enumerate(panels.items()):
        row, column = divmod(index, _COLUMNS)
        lines += [
            f'<g transform="translate({column * width} {row * height})">',
            *_panel(title, bars, decades),
            "</g>",
        ]
    return "\n".join([*lines, "</svg>", ""])
