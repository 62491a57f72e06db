"""The command line of scripts/bench."""

from __future__ import annotations

import argparse
import datetime
import json
import math
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import build, catalogue, frameworks, hardware, page, tables, traces
from .errors import BenchError
from .results import Figure, Results
from .session import Session, Turn, plan

_FOLDER = build.ROOT / "build-bench"
_PAGE = build.ROOT / "docs/reference/performance.md"


def _path(text: str) -> Path:
    return Path(text).absolute()


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.startswith("CUDAPOOL_"):
        raise argparse.ArgumentTypeError(f"expected CUDAPOOL_NAME=VALUE, not {text!r}")
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Builds the benchmark, runs it on the first GPU and rewrites the figures in "
        "docs/reference/performance.md. A run with a filter or --set leaves the docs alone.",
        epilog=f"allocators: {', '.join(a.name for a in catalogue.ALLOCATORS)}. workloads: micro, "
        f"jobs, {', '.join(w.name for w in catalogue.workloads(['NAME']))}.",
    )
    add = parser.add_argument
    add(
        "traces",
        nargs="*",
        type=_path,
        metavar="TRACE.csv",
        help="logs with RMM's columns, to replay; --build-only puts them in the folder",
    )
    add("--library", type=_path, metavar="FILE", help="use this libcudapool.so; don't build it")
    add("--frameworks", type=_path, metavar="FILE", help="test/gpu's resnet.json, to show too")
    add = parser.add_argument_group("one step alone").add_mutually_exclusive_group().add_argument
    add("--build-only", type=_path, metavar="DIR", help="build into a folder; needs no GPU")
    add("--run", type=_path, metavar="DIR", help="measure with such a folder; needs no compiler")
    add(
        "--render",
        type=_path,
        metavar="JSON",
        nargs="+",
        help="rewrite the docs; a later file's cells replace an earlier one's",
    )
    add = parser.add_argument_group("building").add_argument
    add("--arch", help="as for nvcc, such as sm_90 (default: native; with --build-only, all-major)")
    add("--cudart", choices=("static", "shared"), default="static", help="as for nvcc")
    add = parser.add_argument_group("running").add_argument
    add("--allocators", default="*", metavar="LIST", help="names or patterns, with commas between")
    add("--workloads", default="*", metavar="LIST", help="the same")
    add("--output", type=_path, metavar="JSON", help="default: results.json in the folder")
    add(
        "--rounds",
        type=int,
        choices=range(1, 100),
        metavar="N",
        help="processes for each cell (default: 3 for the closest contenders' jobs, else 1)",
    )
    add("--time-scale", type=_positive, default=1, metavar="X", help="sample X times as long")
    add(
        "--stop-after",
        type=_positive,
        default=math.inf,
        metavar="SECONDS",
        help="start no allocator's turn after this long",
    )
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="CUDAPOOL_NAME=VALUE",
        help="measure cudapool with a setting changed",
    )
    return parser


def _turns(options: argparse.Namespace, logs: Sequence[Path]) -> list[Turn]:
    names = [log.stem for log in logs]
    if len(set(names)) != len(names):
        raise BenchError("two traces have the same file name")
    turns = list(
        plan(
            catalogue.select(catalogue.ALLOCATORS, options.allocators),
            catalogue.select(catalogue.workloads(names), options.workloads),
            options.rounds,
        )
    )
    if not turns:
        raise BenchError("none of those workloads applies to those allocators")
    return turns


def _build(options: argparse.Namespace, folder: Path, arch: str) -> None:
    _turns(options, options.traces)
    for log in options.traces:
        traces.read_steps(log)  # a bad filter or trace is better found before the long part
    library = options.library or build.build_library()
    build.build(folder, options.arch or arch, options.cudart, library, options.traces)


def _measure(options: argparse.Namespace, folder: Path, command: str) -> Results:
    if not (folder / build.MANIFEST).exists():
        raise BenchError(f"{folder} was not made by --build-only")
    manifest = json.loads((folder / build.MANIFEST).read_text())
    carried = {name: folder / name for name in manifest["traces"]}
    given = {log.name for log in options.traces}
    logs = [log for name, log in carried.items() if name not in given] + options.traces
    turns = _turns(options, logs)
    output = options.output or folder / "results.json"
    today = datetime.date.today().isoformat()
    results = Results([command], today, hardware.describe(), manifest["versions"])
    results.save(output)
    with tempfile.TemporaryDirectory(prefix="cudapool-bench-") as name:
        scratch = Path(name)
        for index, log in enumerate(logs):
            traces.write_steps(traces.read_steps(log), scratch / f"{index}.steps")
        # LD_PRELOAD can't hold a path with a space or a colon, which the folder's may have.
        library = scratch / build.LIBRARY
        shutil.copy(options.library or folder / build.LIBRARY, library)
        session = Session(
            folder, scratch, library, results, output, options.time_scale, dict(options.set)
        )
        session.run(turns, options.stop_after)
    print(f"wrote {output}")
    return results


def _show(results: Results, timings: Mapping[str, Figure]) -> None:
    for table in tables.figure_tables(results, timings, short=True):
        print(f"\n{table.text()}")
    if page.is_simulated(results):
        print("\nThis was the simulated GPU: the times say nothing about a real one.")


def exit_status(results: Results) -> int:
    """A peer's wrong result is a finding about that peer, and no failure of the run."""
    peers = {allocator.name for allocator in catalogue.ALLOCATORS if allocator.peer}
    return int(any(c.error and not (c.wrong and c.allocator in peers) for c in results.cells))


def _perform(options: argparse.Namespace, command: str) -> int:
    timings = frameworks.load(options.frameworks) if options.frameworks else {}
    if options.build_only:
        _build(options, options.build_only, "all-major")
        print(f"built {options.build_only}")
        return 0
    if options.render:
        results, *later = map(Results.load, options.render)
        for each in later:
            results.update(each)
    else:
        if not options.run:
            hardware.describe()  # says so before building if there is no GPU
            _build(options, _FOLDER, "native")
        results = _measure(options, options.run or _FOLDER, command)
    whole = options.allocators == options.workloads == "*" and not options.set
    if options.render or (whole and not options.run):
        page.render(results, timings, _PAGE)
        print(f"rewrote {_PAGE}")
    _show(results, timings)
    return 0 if options.render else exit_status(results)


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    try:
        return _perform(options, shlex.join(["scripts/bench", *arguments]))
    except (BenchError, OSError) as error:
        print(f"scripts/bench: {tables.printable(str(error))}", file=sys.stderr)
        return 1
