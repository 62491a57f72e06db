"""Holds the report's sentence on speed, and its advice, against the clock."""

import json
import re
import statistics
import sys
import time
from pathlib import Path

from process import Process, require

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/bench"))
from runner.catalogue import JOBS, workloads  # noqa: E402

LEAST_SHARE = 0.03
FOLLOWING = {
    "Try CUDAPOOL_FREE=fence": {"CUDAPOOL_FREE": "fence"},
    "Add managed to CUDAPOOL_POOLS": {"CUDAPOOL_POOLS": "all"},
}


def promise_of(report):
    """The advised settings, and the seconds that they should save."""
    for line in report["advice"]:
        if found := re.match(r"(.*): it would save about (\d+)%", line):
            settings = FOLLOWING.get(found[1]) or dict(re.findall(r"(\w+)=(\w+)", found[1]))
            return settings, int(found[2]) / 100 * report["seconds"]
    return None, 0


def judge(name, bare, pooled, reported, promised=0, advised=None):
    """Seconds for one job. Prints them in ms, and gives what did not hold."""
    saved = bare - pooled
    line = f"  {name}: bare {bare * 1e3:.2f}, saved {saved * 1e3:.2f}, told {reported * 1e3:.2f}"
    faults = []
    if saved > LEAST_SHARE * bare and not saved / 2 <= reported <= saved * 2:
        faults.append(f"{name}'s saving")
    if promised:
        line += f"; advice promised {promised * 1e3:.2f}, gained {(pooled - advised) * 1e3:.2f}"
        if pooled - advised < promised / 2:
            faults.append(f"{name}'s advice")
    print(line, flush=True)
    return faults


def run_job(bench, variant, job, library=None, settings=None):
    """The process, the job's median seconds, and how often it ran."""
    # A report covers the pool's start too, so the job runs for longer than in the benchmark.
    process = Process([bench, variant, job.argument(budget=0.4, timeout=20)], library, settings)
    process.finish()
    (cell,) = (json.loads(line) for line in process.output().splitlines() if line.startswith("{"))
    return process, statistics.median(cell["times"]), cell["jobs"]


def bench_job(bench, variant, job, library):
    """A report is of a whole process, so the job has one to itself, bare and pooled."""
    process, pooled, count = run_job(bench, variant, job, library)
    (report,) = process.reports()
    settings, promised = promise_of(report)
    # Managed memory is not pooled by default, so a difference would be chance.
    bare = pooled if variant == "managed" else run_job(bench, variant, job)[1]
    advised = run_job(bench, variant, job, library, settings)[1] if settings else None
    reported = report["estimated_avoided_seconds"] / count
    return judge(f"{variant} {job.name}", bare, pooled, reported, promised / count, advised)


def program(command, library, rounds=3):
    """By its own line `seconds: N` if it has one, or else by the wall clock."""

    def best(*how):
        runs = []
        for _ in range(rounds):
            start = time.monotonic()
            process = Process(command, *how)
            process.finish()
            own = re.search(r"^seconds: (\S+)", process.output(), re.MULTILINE)
            runs.append((float(own[1]) if own else time.monotonic() - start, process))
        return min(runs, key=lambda run: run[0])

    (bare, _), (pooled, process) = best(), best(library)
    (report,) = process.reports()
    settings, promised = promise_of(report)
    advised = best(library, settings)[0] if settings else None
    reported = report["estimated_avoided_seconds"]
    return judge(Path(command[0]).name, bare, pooled, reported, promised, advised)


def check(pack, library):
    faults = program([pack / "demo", "1000"], library, rounds=1)
    for variant in ("plain", "async", "managed"):
        for job in workloads():
            if job.suite == JOBS and variant in job.groups:
                faults += bench_job(pack / "bench/bench-cuda", variant, job, library)
    require(not faults, f"out of bounds: {', '.join(faults)}")
    return "advice holds, and savings are told within a factor of two"
