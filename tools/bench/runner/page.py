"""Rewrites the generated part of docs/reference/performance.md, and the chart beside it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from . import chart
from .errors import BenchError
from .results import Figure, Results
from .tables import figure_tables, markdown_text, printable

BEGIN = "<!-- scripts/bench writes from here -->"
END = "<!-- scripts/bench writes to here -->"


def is_simulated(results: Results) -> bool:
    return "simulated" in results.hardware["GPU"].lower()


def _provenance(results: Results) -> str:
    facts = "; ".join(
        f"{name}: {value}" for name, value in {**results.hardware, **results.versions}.items()
    )
    commands = "\n".join(f"    {printable(command)}" for command in results.commands)
    measured = markdown_text(f"Measured on {results.date}. {facts}.")
    return f"### Hardware and commands\n\n{measured}\n\n{commands}"


def render(results: Results, frameworks: Mapping[str, Figure], page: Path) -> None:
    if is_simulated(results):
        raise BenchError("these results come from the simulated GPU, whose times mean nothing")
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise BenchError(f"{page} needs the lines {BEGIN} and {END}")
    parts = []
    if picture := chart.draw(results):
        page.with_suffix(".svg").write_text(picture, encoding="utf-8")
        parts.append(f"![Microseconds for a step, on a log scale]({page.stem}.svg)")
    parts += [table.markdown() for table in figure_tables(results, frameworks)]
    parts.append(_provenance(results))
    page.write_text("\n\n".join([before + BEGIN, *parts, END + after]), encoding="utf-8")
