"""Who is measured, and on what."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TypeVar

from .errors import BenchError

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
STEPS, MICRO, JOBS = "steps", "micro", "jobs"
TRACE_PREFIX = "trace-"


@dataclass(frozen=True)
class Allocator:
    name: str
    title: str
    group: str  # "plain", "async" or "managed" calls, or "extra": the cost of a setting
    program: str  # a file in allocators/
    variant: str
    # Processes that its jobs are spread over: several for those whose times lie close together.
    job_rounds: int = 1
    settings: dict[str, str] | None = None  # None runs it without cudapool

    @property
    def pooled(self) -> bool:
        return self.settings is not None

    @property
    def peer(self) -> bool:
        """Neither cudapool nor the driver."""
        return self.program != "cuda"


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    suite: str
    kind: str  # a function in workloads/
    parameters: dict[str, int | str] = field(default_factory=dict)
    groups: tuple[str, ...] = ("plain", "async")

    def argument(self, budget: float, timeout: int) -> str:
        """The cell as the programs take it. Both times are in seconds."""
        parameters = {"budget": budget, "timeout": timeout, **self.parameters}
        return " ".join([self.kind, *(f"{name}={value}" for name, value in parameters.items())])


_NO_FILL = {"CUDAPOOL_FILL": "none"}

ALLOCATORS = (
    Allocator("driver", "driver", "plain", "cuda", "plain"),
    Allocator("cudapool", "cudapool", "plain", "cuda", "plain", settings={}),
    Allocator("cudapool-none", "cudapool none", "plain", "cuda", "plain", settings=_NO_FILL),
    Allocator(
        "cudapool-fence",
        "cudapool fence",
        "plain",
        "cuda",
        "plain",
        settings={"CUDAPOOL_FREE": "fence"},
    ),
    Allocator("driver-async", "driver pool", "async", "cuda", "async"),
    Allocator("driver-tuned", "driver pool tuned", "async", "cuda", "tuned", 3),
    Allocator("rmm-pool", "RMM pool", "async", "rmm", "pool", 3),
    Allocator("rmm-arena", "RMM arena", "async", "rmm", "arena", 3),
    Allocator("cub", "CUB", "async", "cub", "cache", 3),
    Allocator("cudapool-async", "cudapool async", "async", "cuda", "async", 3, {}),
    Allocator("cudapool-tuned", "cudapool tuned", "async", "cuda", "tuned", 3, {}),
    Allocator("cudapool-async-none", "cudapool async none", "async", "cuda", "async", 3, _NO_FILL),
    Allocator("managed-driver", "driver", "managed", "cuda", "managed"),
    Allocator("managed-driver-pool", "driver's managed pool", "managed", "cuda", "managed-pool"),
    Allocator("managed-rmm", "RMM pool", "managed", "rmm", "managed"),
    Allocator(
        "managed-cudapool",
        "cudapool",
        "managed",
        "cuda",
        "managed",
        settings={"CUDAPOOL_POOLS": "all"},
    ),
    Allocator(
        "cudapool-trace",
        "CUDAPOOL_TRACE on",
        "extra",
        "cuda",
        "async",
        settings={"CUDAPOOL_TRACE": "bench.trace"},
    ),
    Allocator(
        "cudapool-no-stacks",
        "CUDAPOOL_STACKS=off",
        "extra",
        "cuda",
        "async",
        settings={"CUDAPOOL_STACKS": "off"},
    ),
)

_EVERY_GROUP = ("plain", "async", "extra")
_STEP_SIZES = {"4K": 4 * KIB, "1M": MIB, "16M": 16 * MIB, "256M": 256 * MIB}
_PAIR_SIZES = {"1K": KIB, "64K": 64 * KIB, "1M": MIB, "16M": 16 * MIB, "256M": 256 * MIB, "1G": GIB}


def _size_title(size: str) -> str:
    return f"{size[:-1]} {size[-1]}iB"


def _churn(name: str, title: str, live: int, largest: int, threads: int = 1) -> Workload:
    parameters: dict[str, int | str] = {
        "live": live,
        "smallest": 256,
        "largest": largest,
        "threads": threads,
    }
    return Workload(name, title, MICRO, "churn", parameters)


def _pipeline(name: str, title: str, smallest: int, largest: int, **shape: int) -> Workload:
    parameters: dict[str, int | str] = {
        "smallest": smallest,
        "largest": largest,
        "threads": 1,
        "streams": 1,
        "litter": 0,
        **shape,
    }
    return Workload(name, title, JOBS, "pipeline", parameters)


def _managed(
    name: str, title: str, touches: str, size: int = 16 * MIB, ratio: float = 1.1
) -> Workload:
    parameters: dict[str, int | str] = {
        "touches": touches,
        "blocks": 4,
        "smallest": int(size / ratio),
        "largest": int(size * ratio),
    }
    return Workload(f"managed-{name}", title, JOBS, "managed", parameters, ("managed",))


def _eight_threads(fragmented: bool) -> list[Workload]:
    state = "fragmented" if fragmented else "fresh"
    return [
        _pipeline(
            f"medium-{state}",
            f"8 threads, 10–100 MB, {state}",
            10**7,
            10**8,
            threads=8,
            blocks=16,
            window=2,
            litter=32 if fragmented else 0,
        ),
        _pipeline(
            f"large-{state}",
            f"8 threads, 20 MB–1 GB, {state}",
            2 * 10**7,
            10**9,
            threads=8,
            blocks=6,
            window=2,
            litter=8 if fragmented else 0,
        ),
    ]


# The cells of one suite share a process, in this order: what needs a clean pool comes first.
_BEFORE_TRACES = (
    *(
        Workload(f"step-{size}", f"step, {_size_title(size)}", STEPS, "step", {"bytes": count})
        for size, count in _STEP_SIZES.items()
    ),
    Workload("idle-sync", "idle cudaDeviceSynchronize", MICRO, "idle_sync", groups=("plain",)),
    *(
        Workload(
            f"pair-{size}",
            f"pair, {_size_title(size)}",
            MICRO,
            "pair",
            {"bytes": count},
            _EVERY_GROUP if count == MIB else ("plain", "async"),
        )
        for size, count in _PAIR_SIZES.items()
    ),
    *(
        Workload(
            f"pinned-{size}",
            f"pinned pair, {_size_title(size)}",
            MICRO,
            "pinned_pair",
            {"bytes": _PAIR_SIZES[size]},
            ("plain",),
        )
        for size in ("1M", "16M")
    ),
    _churn("churn-1k", "churn, 1,000 live", 1000, 64 * MIB),
    *(
        _churn(
            f"threads-{threads}", f"churn, 1,000 live, {threads} threads", 1000, 64 * MIB, threads
        )
        for threads in (2, 4, 8, 16)
    ),
    Workload(
        "handoff",
        "one thread allocates, another frees",
        MICRO,
        "handoff",
        {"blocks": 1024, "smallest": 256, "largest": MIB},
    ),
)
_AFTER_TRACES = (
    _churn("churn-100k", "churn, 100,000 live", 100_000, 64 * KIB),
    *_eight_threads(fragmented=False),
    *_eight_threads(fragmented=True),
    _pipeline("varied", "sizes from 1 to 100 MB", 10**6, 10**8, blocks=200, window=8),
    _pipeline("rapid", "rapid create and destroy", 4 * MIB, 4 * MIB, blocks=400, window=1),
    _pipeline("small", "1,000 small blocks", 256, 16 * KIB, blocks=1000, window=1000),
    Workload(
        "interleaved",
        "interleaved across 8 streams",
        JOBS,
        "interleaved",
        {"streams": 8, "blocks": 256, "smallest": MIB, "largest": 32 * MIB},
    ),
    Workload(
        "staging",
        "pinned staging",
        JOBS,
        "staging",
        {"blocks": 12, "smallest": 256 * KIB, "largest": 4 * MIB},
    ),
    Workload("video", "4 videos, pitched frames", JOBS, "video", {"frames": 50}),
    _pipeline("streams", "32 streams", MIB, 8 * MIB, streams=32, blocks=512, window=32),
    _managed("scratch", "the GPU's scratch", "gg"),
    _managed("small", "the GPU's scratch, 64 KiB", "gg", 64 * KIB),
    _managed("wide", "the GPU's scratch, 2–128 MiB", "gg", ratio=8),
    _managed("shared", "host writes, GPU works, host reads", "hgh"),
    _managed("input", "host writes, GPU reads", "hg"),
    _managed("output", "GPU writes, host reads", "gh"),
    _managed("turns", "GPU and host in turn, each alone", "gg,hh"),
)


def workloads(trace_names: Sequence[str] = ()) -> list[Workload]:
    """Every workload. A trace's steps are in a numbered file in the program's working folder."""
    traces = [
        Workload(TRACE_PREFIX + name, f"trace {name}", MICRO, "replay", {"steps": f"{index}.steps"})
        for index, name in enumerate(trace_names)
    ]
    return [*_BEFORE_TRACES, *traces, *_AFTER_TRACES]


Entry = TypeVar("Entry", Allocator, Workload)


def select(entries: Sequence[Entry], patterns: str) -> list[Entry]:
    """Those that a comma-separated list of names, shell patterns or suites picks, in order."""

    def matches(entry: Entry, pattern: str) -> bool:
        return fnmatchcase(entry.name, pattern) or getattr(entry, "suite", None) == pattern

    wanted = [pattern.strip() for pattern in patterns.split(",")]
    for pattern in wanted:
        if not any(matches(entry, pattern) for entry in entries):
            names = ", ".join(entry.name for entry in entries)
            raise BenchError(f"{pattern!r} matches none of: {names}")
    return [entry for entry in entries if any(matches(entry, pattern) for pattern in wanted)]
