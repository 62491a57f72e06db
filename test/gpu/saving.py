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
# With a thousand blocks and their kernels under way, each call of the driver's pool takes many
# times its usual time. The estimate misses that, as docs/report.md says.
TOLD_TOO_LITTLE = {"async small"}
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
    least = 0 if name in TOLD_TOO_LITTLE else saved / 2
    if saved > LEAST_SHARE * bare and not least <= reported <= saved * 2:
        faults.append(f"{name}'s saving")
    if promised:
        line += f"; advice promised {promised * 1e3:.2f}, gained {(pooled - advised) * 1e3:.2f}"
        if pooled - advised < promised / 2:
            faults.append(f"{name}'s advice")
    print(line, flush=True)
    return faults


def run_jobs(bench, variant, jobs, library=None, settings=None):
    """The process, and each job's median seconds and count."""
    # A report covers the pool's start too, so a job that is to give one runs for longer.
    limits = f"budget={0.5 if len(jobs) == 1 else 0.15} timeout=20"
    cells = [
        " ".join([job.kind, limits, *(f"{name}={value}" for name, value in job.parameters.items())])
        for job in jobs
    ]
    process = Process([bench, variant, *cells], library, settings)
    process.finish()
    cells = [json.loads(line) for line in process.output().splitlines() if line.startswith("{")]
    return process, [(statistics.median(cell["times"]), cell["jobs"]) for cell in cells]


def bench_jobs(bench, variant, library):
    jobs = [job for job in workloads() if job.suite == JOBS and variant in job.groups]

    def times(*how):
        return [seconds for seconds, _ in run_jobs(bench, variant, jobs, *how)[1]]

    def told(job):
        process, ((_, count),) = run_jobs(bench, variant, [job], library)
        (report,) = process.reports()
        settings, promised = promise_of(report)
        return report["estimated_avoided_seconds"] / count, promised / count, settings

    reports = [told(job) for job in jobs]
    bare, pooled, advised, faults = times(), times(library), {}, []
    for index, (reported, promised, settings) in enumerate(reports):
        if settings and str(settings) not in advised:
            advised[str(settings)] = times(library, settings)
        followed = advised[str(settings)][index] if settings else None
        # These are not pooled, so a difference is chance.
        if variant == "managed":
            bare[index] = pooled[index]
        name = f"{variant} {jobs[index].name}"
        faults += judge(name, bare[index], pooled[index], reported, promised, followed)
    return faults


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
        faults += bench_jobs(pack / "bench/bench-cuda", variant, library)
    require(not faults, f"out of bounds: {', '.join(faults)}")
    return f"advice holds, and savings are told within a factor of two, but for {TOLD_TOO_LITTLE}"
