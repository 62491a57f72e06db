"""Holds the report's estimate of the time saved against the clock."""

import json
import statistics
import sys
from pathlib import Path

from process import Process, require

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/bench"))
from runner.catalogue import JOBS, workloads  # noqa: E402

LEAST_SHARE = 0.03


def run_job(bench, variant, job, library=None):
    """The process, the job's median seconds, and how often it ran."""
    # A report covers the pool's start too, so the job runs for longer than in the benchmark.
    process = Process([bench, variant, job.argument(budget=0.4, timeout=20)], library)
    process.finish()
    (cell,) = (json.loads(line) for line in process.output().splitlines() if line.startswith("{"))
    return process, statistics.median(cell["times"]), cell["jobs"]


def is_overstated(bench, variant, job, library):
    """A report is of a whole process, so the job has one to itself, bare and pooled."""
    process, pooled, count = run_job(bench, variant, job, library)
    (report,) = process.reports()
    bare = run_job(bench, variant, job)[1]
    saved, told = bare - pooled, report["estimated_avoided_seconds"] / count
    figures = f"bare {bare * 1e3:.2f} ms, saved {saved * 1e3:.2f}, told {told * 1e3:.2f}"
    print(f"  {variant} {job.name}: {figures}", flush=True)
    return told > 2 * max(saved, LEAST_SHARE * bare)


def check(pack, library):
    faults = [
        f"{variant} {job.name}"
        for variant in ("plain", "async")
        for job in workloads()
        if job.suite == JOBS
        and variant in job.groups
        and is_overstated(pack / "bench/bench-cuda", variant, job, library)
    ]
    require(not faults, f"overstated: {', '.join(faults)}")
    return "no saving is told as more than twice what it was"
