"""The results file, and the figures drawn from its samples."""

from __future__ import annotations

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .errors import BenchError

FORMAT = 1


@dataclass
class Cell:
    """One workload on one allocator in one process. Times are in seconds."""

    allocator: str
    workload: str
    times: list[float] = field(default_factory=list)
    tails: list[float] = field(default_factory=list)
    partial: bool = False
    seconds: float = 0
    jobs: int = 0  # with those that warmed up
    error: str = ""

    @property
    def wrong(self) -> bool:
        return self.error.startswith("wrong result")


@dataclass(frozen=True)
class Figure:
    median: float
    spread: float  # half the interquartile range, as a share of the median
    rough: bool = False  # from part of the workload, or from too few samples to have a spread

    @staticmethod
    def of(samples: Sequence[float], partial: bool = False) -> Figure:
        median = statistics.median(samples)
        if len(samples) < 3:
            return Figure(median, 0, rough=True)
        low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
        return Figure(median, (high - low) / 2 / median, partial)


@dataclass
class Results:
    commands: list[str]
    date: str
    hardware: dict[str, str]
    versions: dict[str, str]
    cells: list[Cell] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)  # what each process wrote to stderr

    def cells_of(self, allocator: str, workload: str) -> list[Cell]:
        return [c for c in self.cells if (c.allocator, c.workload) == (allocator, workload)]

    def failed(self, allocator: str, workload: str) -> bool:
        return any(cell.error for cell in self.cells_of(allocator, workload))

    def wrong(self, allocator: str, workload: str) -> bool:
        return any(cell.wrong for cell in self.cells_of(allocator, workload))

    def figure(self, allocator: str, workload: str, tails: bool = False) -> Figure | None:
        """Over all rounds. A cell that failed in any of them has no figure."""
        cells = self.cells_of(allocator, workload)
        samples = [time for cell in cells for time in (cell.tails if tails else cell.times)]
        if not samples or self.failed(allocator, workload):
            return None
        return Figure.of(samples, any(cell.partial for cell in cells))

    def update(self, later: Results) -> None:
        """Takes the cells that a later run measured in place of this one's."""
        if later.hardware["GPU"] != self.hardware["GPU"]:
            raise BenchError(
                f"results from {self.hardware['GPU']} and {later.hardware['GPU']} "
                "can't share a table"
            )
        kept = [cell for cell in self.cells if not later.cells_of(cell.allocator, cell.workload)]
        self.cells = kept + later.cells
        self.commands += later.commands
        self.date = later.date

    def save(self, path: Path) -> None:
        draft = path.with_name(path.name + ".part")
        draft.write_text(json.dumps({"format": FORMAT, **asdict(self)}) + "\n")
        draft.replace(path)

    @staticmethod
    def load(path: Path) -> Results:
        try:
            fields = json.loads(path.read_text())
            if fields.pop("format") != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            return Results(**{**fields, "cells": [Cell(**cell) for cell in fields["cells"]]})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} is not a results file of scripts/bench: {error}") from error
