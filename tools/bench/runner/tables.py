"""The figures as tables: Markdown for the docs, and narrow text for a terminal."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .catalogue import ALLOCATORS, JOBS, MICRO, STEPS, TRACE_PREFIX, Allocator, Workload, workloads
from .results import Figure, Results

_SCALES = {STEPS: 1e6, MICRO: 1e6, JOBS: 1e3}
_MEASURES = {
    STEPS: "µs for a step that allocates, runs a kernel and frees",
    MICRO: "µs to allocate and free",
    JOBS: "ms for a job with kernels",
}
_CALLS = {
    "plain": "plain calls",
    "async": "stream-ordered calls",
    "managed": "managed memory",
    "extra": "cudapool async with other settings",
}


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]&~]|\b_|_\b", r"\\\g<0>", printable(text))


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: bool = True  # all columns but the first

    def markdown(self) -> str:
        rule = ["---"] + ["---:" if self.numeric else "---"] * (len(self.header) - 1)
        lines = [
            "| " + " | ".join(map(markdown_text, row)) + " |"
            for row in (self.header, rule, *self.rows)
        ]
        return "\n".join([f"### {self.title}", "", *lines])

    def text(self) -> str:
        rows = [[printable(entry) for entry in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.title, *lines])


def three_digits(value: float) -> str:
    value = float(f"{value:.3g}") if value < 1000 else value
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}"


def _entry(figure: Figure, scale: float) -> str:
    number = three_digits(figure.median * scale)
    return f"~{number}" if figure.rough else f"{number} ±{figure.spread:.0%}"


def _grid(
    title: str,
    results: Results,
    allocators: Sequence[Allocator],
    rows: Sequence[Workload],
    short: bool,
) -> Table:
    def row(workload: Workload, tails: bool) -> Iterator[str]:
        yield (workload.name if short else workload.title) + (", p99 frame" if tails else "")
        for allocator in shown:
            figure = results.figure(allocator.name, workload.name, tails)
            failed = results.failed(allocator.name, workload.name)
            yield _entry(figure, _SCALES[workload.suite]) if figure else "failed" if failed else ""

    shown = [a for a in allocators if any(results.cells_of(a.name, w.name) for w in rows)]
    lines = [
        list(row(workload, tails))
        for workload in rows
        for tails in ((False, True) if workload.kind == "video" else (False,))
    ]
    header = ["workload", *(a.name if short else a.title for a in shown)]
    return Table(title, header, [line for line in lines if any(line[1:])])


def figure_tables(
    results: Results, frameworks: Mapping[str, Figure], short: bool = False
) -> list[Table]:
    """Those that have rows, the headline first. `short` uses the filters' names for titles."""
    names = dict.fromkeys(cell.workload for cell in results.cells)
    every = workloads([n.removeprefix(TRACE_PREFIX) for n in names if n.startswith(TRACE_PREFIX)])

    def grid(suite: str, group: str) -> Table:
        return _grid(
            f"{_MEASURES[suite]}, {_CALLS[group]}",
            results,
            [allocator for allocator in ALLOCATORS if allocator.group == group],
            [workload for workload in every if workload.suite == suite],
            short,
        )

    tables = [
        *(grid(STEPS, group) for group in _CALLS),
        Table(
            "ms for ten steps of ResNet-18 in PyTorch",
            ["set-up", "ms"],
            [[name, _entry(figure, 1e3)] for name, figure in frameworks.items()],
        ),
        *(grid(suite, group) for suite in (JOBS, MICRO) for group in _CALLS),
        Table(
            "Failures",
            ["allocator", "workload", "cause"],
            [[c.allocator, c.workload, c.error] for c in results.cells if c.error],
            numeric=False,
        ),
    ]
    return [table for table in tables if table.rows]
