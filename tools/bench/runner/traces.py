"""Turns a CSV log with RMM's columns into steps that replay with no look-ups."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path

from .errors import BenchError

Step = tuple[int, int]  # a slot and the bytes to allocate there; 0 bytes frees it


def read_steps(path: Path) -> list[Step]:
    """The log's steps in order. Frees of blocks from before it began are left out."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = csv.DictReader(file, restval="", skipinitialspace=True)
        try:
            rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or []]
            if not {"action", "pointer", "size"} <= set(rows.fieldnames):
                raise ValueError("expected comma-separated columns Action, Pointer and Size")
            steps = _assign_slots(rows)
        except (ValueError, csv.Error) as error:
            raise BenchError(f"{path}, line {rows.line_num}: {error}") from error
    if not steps:
        raise BenchError(f"{path} holds no allocation")
    return steps


def _assign_slots(rows: Iterable[dict[str, str]]) -> list[Step]:
    steps: list[Step] = []
    live: dict[str, int] = {}
    spare: list[int] = []
    for row in rows:
        action, pointer = row["action"].strip().lower(), row["pointer"]
        if action not in ("allocate", "free", "allocate failure"):
            raise ValueError(f"unknown action {action!r}")
        if not row["size"].strip().isdecimal():
            raise ValueError(f"the size {row['size']!r} is not a number of bytes")
        size = int(row["size"])
        if action == "free" and pointer in live:
            spare.append(live.pop(pointer))
            steps.append((spare[-1], 0))
        elif action == "allocate" and size != 0:
            if pointer in live:
                raise ValueError(f"{pointer!r} is allocated while it is still live")
            live[pointer] = spare.pop() if spare else len(live)
            steps.append((live[pointer], size))
    return steps


def write_steps(steps: Iterable[Step], path: Path) -> None:
    path.write_text("".join(f"{slot} {size}\n" for slot, size in steps))
