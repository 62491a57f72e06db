"""Runs the programs, a process for each allocator, suite and round, and saves as it goes."""

from __future__ import annotations

import json
import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .build import LIBRARY
from .catalogue import JOBS, MICRO, STEPS, Allocator, Workload
from .results import Cell, Results

_BUDGETS = {STEPS: 0.12, MICRO: 0.03, JOBS: 0.12}  # seconds of sampling for a cell
_CELL_TIMEOUT = 10  # seconds
_START_AND_EXIT_TIMEOUT = 90  # seconds; the program's own alarm comes first
_MOST_FAILURES = 3  # for one allocator and suite, since each costs a timeout and a new process

Turn = tuple[Allocator, list[Workload]]


def plan(
    allocators: Sequence[Allocator], workloads: Sequence[Workload], rounds: int | None
) -> Iterator[Turn]:
    """Every cell once before any twice. Rounds run in alternate directions, to cancel drift."""
    for index in range(rounds or max(allocator.job_rounds for allocator in allocators)):
        for suite in (STEPS, MICRO, JOBS):
            for allocator in allocators[::-1] if index % 2 else allocators:
                due = rounds or (allocator.job_rounds if suite == JOBS else 1)
                cells = [w for w in workloads if w.suite == suite and allocator.group in w.groups]
                if cells and index < due:
                    yield allocator, cells


@dataclass
class Session:
    folder: Path  # the programs
    scratch: Path  # their working folder
    library: Path
    results: Results
    output: Path
    time_scale: float = 1
    settings: dict[str, str] = field(default_factory=dict)

    def run(self, turns: Sequence[Turn], stop_after: float = math.inf) -> None:
        started = time.monotonic()
        for number, (allocator, workloads) in enumerate(turns, 1):
            elapsed = time.monotonic() - started
            if elapsed > stop_after:
                print(f"out of time: {len(turns) - number + 1} processes were not run")
                return
            suite = workloads[0].suite
            print(f"[{number}/{len(turns)}] {elapsed:.0f} s {allocator.name} {suite}", flush=True)
            left = [w for w in workloads if not self.results.failed(allocator.name, w.name)]
            while left and self._failures(allocator, workloads) < _MOST_FAILURES:
                cells = self._launch(allocator, left)
                self.results.cells += cells
                self.results.save(self.output)
                left = left[len(cells) :]

    def _failures(self, allocator: Allocator, workloads: Sequence[Workload]) -> int:
        """Not counting wrong results, which cost no timeout."""
        keys = [(allocator.name, workload.name) for workload in workloads]
        return sum(self.results.failed(*key) and not self.results.wrong(*key) for key in keys)

    def _launch(self, allocator: Allocator, workloads: Sequence[Workload]) -> list[Cell]:
        """The cells that ended, and then the one that failed, if one did."""
        output, log, ending = self._execute(allocator, workloads)
        lines = [line for line in output.splitlines() if line.endswith("}")]
        cells = [
            Cell(allocator.name, workload.name, **json.loads(line))
            for workload, line in zip(workloads, lines)
        ]
        if log:
            self.results.logs.append(f"{allocator.name}, {workloads[0].suite}:\n{log[-4000:]}")
        if len(cells) < len(workloads):
            cells.append(Cell(allocator.name, workloads[len(cells)].name, error=ending or "ended"))
        elif ending:
            cells.append(Cell(allocator.name, f"exit after {workloads[0].suite}", error=ending))
        elif allocator.pooled and not re.search(r"^cudapool\b", log, re.MULTILINE):
            print(f"  warning: {allocator.name} left no report: was the library loaded?")
        return cells

    def _execute(self, allocator: Allocator, workloads: Sequence[Workload]) -> tuple[str, str, str]:
        """The process's stdout and stderr, and what went wrong, if anything did."""
        program = self.folder / f"bench-{allocator.program}"
        timeout = math.ceil(_CELL_TIMEOUT * max(self.time_scale, 1))
        command = [str(program), allocator.variant, *(self._cell(w, timeout) for w in workloads)]
        try:
            done = subprocess.run(
                command,
                cwd=self.scratch,
                env=self._environment(allocator),
                capture_output=True,
                timeout=_START_AND_EXIT_TIMEOUT + timeout * len(workloads),
            )
        except subprocess.TimeoutExpired as expired:
            return (expired.stdout or b"").decode(), "", "timed out"
        except OSError as error:
            return "", "", f"{program.name}: {error.strerror}"
        log = done.stderr.decode(errors="replace").strip()
        return done.stdout.decode(), log, _ending(done.returncode, log)

    def _cell(self, workload: Workload, timeout: int) -> str:
        return workload.argument(_BUDGETS[workload.suite] * self.time_scale, timeout)

    def _environment(self, allocator: Allocator) -> dict[str, str]:
        """The user's, without whatever of cudapool they have set for other programs."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("CUDAPOOL_")}
        preloads = [
            entry
            for entry in re.split("[: ]", environment.get("LD_PRELOAD", ""))
            if entry and LIBRARY not in entry
        ]
        if allocator.settings is not None:
            preloads.append(str(self.library))
            environment.update({**self.settings, **allocator.settings})
        environment["LD_PRELOAD"] = ":".join(preloads)
        if allocator.program == "rmm":
            search = [str(self.folder), environment.get("LD_LIBRARY_PATH", "")]
            environment["LD_LIBRARY_PATH"] = ":".join(filter(None, search))
        return environment


def _ending(status: int, log: str) -> str:
    if status == -signal.SIGALRM:
        return "timed out"
    if status < 0:
        return f"ended by a signal: {signal.strsignal(-status)}"
    if status > 0:
        # A line of cudapool's report, which may follow the error, is indented or carries its name.
        own = [line for line in log.splitlines() if line and not line.startswith((" ", "cudapool"))]
        return own[-1] if own else f"exit status {status}"
    return ""
