"""Random programs give the same codes and data bare and under the pool."""

import argparse
import itertools
import json
import sys
import tempfile
from pathlib import Path

from runs import Run, run

# Each seed takes the next of these.
SETTINGS = [
    {},
    {"CUDAPOOL_FREE": "fence"},
    {"CUDASIM_DRIVER_VERSION": "11080"},
    # A live block pins the whole reserve, so that must fit in the 5% that the program leaves.
    {"CUDAPOOL_SIZE": "2%"},
    {"CUDAPOOL_CACHE": "16M", "CUDAPOOL_PINNED_CACHE": "0"},
    {"CUDAPOOL_DECAY": "10ms", "CUDAPOOL_POOLS": "all"},
    {"CUDAPOOL_BACKING": "pages"},
    {"CUDAPOOL_BACKING": "pages", "CUDAPOOL_FREE": "fence", "CUDAPOOL_DECAY": "10ms"},
    {"CUDAPOOL_POOLS": "none"},
    {"CUDAPOOL_ALIGNMENT": "4K", "CUDAPOOL_STACKS": "all", "CUDAPOOL_POOLS": "all"},
    {"CUDAPOOL_FILL": "always"},
    {"CUDAPOOL_TRACE": "calls.trace", "CUDAPOOL_TRACE_LIMIT": "1M"},
]
DEVICE_CALLS = ("cuMemAlloc", "cuMemAllocPitch", "cuMemAllocAsync")


def first_difference(bare: Run, pooled: Run) -> str:
    for index, (expected, seen) in enumerate(itertools.zip_longest(bare.lines, pooled.lines)):
        if expected != seen:
            before = "\n".join(bare.lines[max(0, index - 12) : index])
            return f"{before}\nline {index + 1}, bare: {expected}\nline {index + 1}, pooled: {seen}"
    return ""


def driver_allocations(counts: Path, calls: tuple[str, ...]) -> int:
    rows = (line.split() for line in counts.read_text().splitlines())
    return sum(int(count) for name, count in rows if name in calls)


def has_slept(report: Path) -> bool:
    return any(gpu["sleeps"] for gpu in json.loads(report.read_text())["gpus"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("preload", help="the value of LD_PRELOAD for the pooled runs")
    parser.add_argument("--mode", choices=["alone", "together"], default="alone")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=len(SETTINGS))
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--spill", action="store_true", help="give the pool half of each card")
    parser.add_argument("--sleep", action="store_true", help="have it sleep at random points")
    options = parser.parse_args()

    # Each sleep pins buffers of its own.
    calls = DEVICE_CALLS if options.sleep else (*DEVICE_CALLS, "cuMemHostAlloc")
    failures = saved = fills = 0
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder, "counts")
        for seed in range(options.first_seed, options.first_seed + options.seeds):
            report = Path(folder, f"{seed}.json")
            arguments = [options.program, options.mode, str(seed), str(options.steps)]
            settings = SETTINGS[seed % len(SETTINGS)] | {"CUDASIM_COUNTS": str(counts)}
            if "CUDAPOOL_TRACE" in settings:
                settings["CUDAPOOL_TRACE"] = str(Path(folder, settings["CUDAPOOL_TRACE"]))
            if options.spill:
                settings |= {"CUDAPOOL_SPILL": "4G", "RANDOM_CALLS_CARD": str(2 << 30)}
            if options.spill and "CUDASIM_DRIVER_VERSION" in settings:
                settings["CUDASIM_DRIVER_VERSION"] = "12020"  # the first with host pages
            if options.sleep:
                settings |= {"CUDAPOOL_SLEEP": "manual", "CUDAPOOL_REPORT": str(report)}
                settings.pop("CUDASIM_DRIVER_VERSION", None)
            if options.sleep and options.mode == "together":
                settings["RANDOM_CALLS_CARD"] = str(64 << 20)  # under TSan, copies are very slow
            bare = run(arguments, settings)
            if bare.complaint:
                print(f"{bare.command}\nfails without the pool: {bare.complaint}")
                return 1
            fills += sum("card filled" in line for line in bare.lines)
            bare_calls = driver_allocations(counts, calls)
            half = {"CUDASIM_MEMORY": "1G"} if options.spill else {}
            pooled = run(arguments, settings | half | {"LD_PRELOAD": options.preload})
            fewer = bare_calls - driver_allocations(counts, calls)
            saved += fewer
            if fewer <= 0 and "CUDAPOOL_POOLS" not in settings and not pooled.complaint:
                pooled.complaint = "the pool saved no driver call, so this run proves nothing"
            if options.sleep and not pooled.complaint and not has_slept(report):
                pooled.complaint = "it never slept, so this run proves nothing"
            difference = first_difference(bare, pooled) if pooled.lines else ""
            if difference or pooled.complaint:
                print(pooled.command, difference, pooled.complaint, "", sep="\n")
                failures += 1

    print(f"{failures} of {options.seeds} seeds differ; the pool saved {saved} driver allocations")
    if options.mode == "alone" and fills == 0:
        print("no card was ever filled, so these runs are too short")
        return 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
