"""Real programs on a real GPU, bare and preloaded. run.sh calls this: checks.py DIR PART."""

import importlib.util
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import advice
import card
import census
import compressor
import following
import messages
import pages
import running_out
import saving
import sleep
import tensors
import training
from process import Failure, Process, require
from training import UNCACHED

PACK = Path(sys.argv[1])
LIBRARY = PACK / "libcudapool.so"
LOGS = Path(os.environ.get("LOGS", PACK / "logs"))
MIB = 1 << 20


def workload(name, *arguments):
    return [sys.executable, Path(__file__).parent / "workloads" / f"{name}.py", *arguments]


def same_results(command, settings=None, least=1, cached_share=0.0):
    bare, pooled = Process(command, None, settings), Process(command, LIBRARY, settings)
    expected, actual = bare.result(), pooled.result()
    require(actual == expected, f"bare gave {expected}, pooled gave {actual}")
    return f"same results; {pooled.require_served(least, cached_share)}"


def programs():
    pack_runtime = {"LD_LIBRARY_PATH": f"{PACK / 'lib'}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    return {
        name: partial(same_results, [PACK / f"frames_{name}"], pack_runtime, 540, 0.8)
        for name in ("static", "shared", "per_thread", "driver")
    }


def frameworks():
    eager, graphed = workload("torch_job", "eager"), workload("torch_job", "graphed")
    torch_async = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    jax = workload("jax_job")
    jax_shares = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.1"}
    # Recent JAX maps its arrays with cuMemCreate, which is not pooled, unless told to do this.
    jax_async = jax_shares | {"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"}
    return {
        "PyTorch": partial(same_results, eager),
        "PyTorch, uncached": partial(same_results, eager, UNCACHED, 500, 0.8),
        "PyTorch, async backend": partial(same_results, eager, torch_async, 500, 0.5),
        "PyTorch, CUDA graph": partial(same_results, graphed),
        "CuPy": partial(same_results, workload("cupy_job", "own")),
        "CuPy, no pool": partial(same_results, workload("cupy_job", "none"), None, 300, 0.8),
        "CuPy, async pool": partial(same_results, workload("cupy_job", "async"), None, 300, 0.5),
        "Numba": partial(same_results, workload("numba_job"), None, 300, 0.8),
        "JAX": partial(same_results, jax, jax_shares),
        "JAX, async allocator": partial(same_results, jax, jax_async, 200, 0.5),
    }


def sharing():
    return {
        f"tensors to a spawned process, {child}": partial(
            same_results, workload("torch_sharing", child), None, 10
        )
        for child in ("pooled-child", "bare-child")
    }


def neighbours():
    if not (PACK / "exchange_ucx").exists():
        print("SKIPPED: UCX and Open MPI (pack-neighbours.sh adds them)")
        sys.exit(0)
    ucx = partial(messages.through_ucx, PACK, LIBRARY)
    return {
        "UCX 1.22": partial(ucx, "1.22"),
        "UCX 1.22, with its cache required": partial(ucx, "1.22", UCX_RCACHE_ENABLE="yes"),
        "UCX 1.15": partial(ucx, "1.15"),
        "UCX 1.15, with its newer protocols": partial(
            ucx, "1.15", UCX_PROTO_ENABLE="y", UCX_MEMTYPE_CACHE="n"
        ),
        "Open MPI": partial(messages.through_mpi, PACK, LIBRARY),
    }


def ranks():
    return {
        wrapper.upper(): partial(same_results, workload("two_ranks", wrapper), None, 40)
        for wrapper in ("ddp", "fsdp")
    }


def checked_copy():
    """Among many blocks the check misses the CPU's first cache, which this only reports."""
    costs = []
    for pairs in ("1", "500"):
        driver, hook, check = Process([PACK / "call_cost", "copy", pairs], LIBRARY).result()
        print(
            f"  pooled, {pairs} pairs: the driver {driver} ns, the hook {hook}, the check {check}"
        )
        costs.append(check)
    require(costs[0] < 50, f"the check costs {costs[0]} ns")
    return f"the check costs {costs[0]} ns"


def uncached_jax():
    """Processes of one set-up differ by several per cent, so each has five."""
    settings = {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}
    runs = [Process(workload("jax_uncached"), own, settings) for own in (None, LIBRARY) * 5]

    def turns(run, count):
        for _ in range(count):
            run.send_line()
            yield run.next_result()

    for run in runs:
        next(turns(run, 1))
    steady = [round(median(turns(run, 5))) for run in runs]
    for run in runs:
        run.finish()
    print(f"  bare {steady[::2]} ms, pooled {steady[1::2]}")
    bare, pooled = median(steady[::2]), median(steady[1::2])
    # The manual states a loss of 12%. A stack for every mapping would make it 19%.
    require(pooled <= 1.15 * bare, f"{pooled} ms against {bare}")
    return f"{pooled} ms, and {bare} bare"


def sanitizer():
    def finds_overrun(library):
        run = Process(["compute-sanitizer", "--error-exitcode", "9", PACK / "overrun"], library)
        run.finish(expected_status=9)
        require("Invalid __global__ write" in run.output(), f"no overrun found\n{run.output()}")
        if not library:
            return "the overrun is found"
        lines = [line for line in run.output().splitlines() if line.startswith("cudapool")]
        notices = [line for line in lines if "sanitizer" in line]
        require(notices, f"the pool did not say that it stepped aside\n{run.output()}")
        return f"the overrun is found; {notices[0]}"

    return {
        "compute-sanitizer, bare": partial(finds_overrun, None),
        "compute-sanitizer, pooled": partial(finds_overrun, LIBRARY),
    }


def stress():
    def churn(library, operations, settings=None):
        run = Process([PACK / "stress", str(operations), "60"], library, settings, time_limit=80)
        outcome = run.result()
        print(f"  {run.name}: {outcome | {'resident': [n // MIB for n in outcome['resident']]}}")
        require(outcome["damaged"] == 0, f"{run.name}: canaries were damaged")
        require(
            outcome["checked"] * 2 == outcome["operations"], f"{run.name}: blocks went unchecked"
        )
        require(outcome["operations"] >= operations, f"{run.name}: time ran out")
        return run, outcome["resident"]

    # The driver would take many minutes for the whole count.
    churn(None, 100_000)
    served = []
    for backing in ("chunks", "pages"):
        pooled, resident = churn(LIBRARY, 10_000_000, {"CUDAPOOL_BACKING": backing})
        growth = resident[-1] - resident[2]
        require(growth < 16 * MIB, f"host memory grew by {growth // MIB} MiB after warm-up")
        served.append(f"with {backing}, {pooled.require_served(5_000_000, 0.9)}")
    return f"no damage, host memory flat; {'; '.join(served)}"


def decay():
    def seconds_until_room(library):
        second = Process([PACK / "tenant", "take"], time_limit=40)
        second.next_result()
        first = Process([PACK / "tenant", "churn"], library, time_limit=40)
        first.next_result()
        second.send_line()
        seconds = second.result()
        first.finish()
        return first, seconds

    _, bare = seconds_until_room(None)
    first, pooled = seconds_until_room(LIBRARY)
    # Giving tens of GiB back to the driver takes a moment too.
    require(pooled <= 5 + 1, f"room came after {pooled} s, with a decay time of 5 s")
    return f"room after {pooled} s (bare: {bare} s); {first.require_served(60)}"


def labelled(command, framework):
    process = Process(command, LIBRARY, {"CUDAPOOL_FRAMEWORKS": "off"})
    process.result()
    sites = [site for report in process.reports() for site in report["peak_sites"]]
    require(any(site["framework"] == framework for site in sites), f"the sites are {sites[:2]}")
    return "labelled"


def cublas_folders():
    """Where pip puts the cuBLAS that comes with PyTorch, and where the toolkit does."""
    packages = importlib.util.find_spec("nvidia")
    roots = packages.submodule_search_locations if packages else []
    wheels = [path.parent for root in roots for path in Path(root).glob("*/lib/libcublas.so.*")]
    return [*map(str, wheels), "/usr/local/cuda/lib64", os.environ.get("LD_LIBRARY_PATH", "")]


def cublas_caller():
    source = Path(__file__).parent / "programs/cublas_leak.cpp"
    lines = source.read_text().splitlines()
    (line,) = (number for number, text in enumerate(lines, 1) if "cublasCreate(" in text)
    folders = ":".join(filter(None, cublas_folders()))
    settings = {"LD_LIBRARY_PATH": folders, "CUDAPOOL_STACKS": "all"}
    process = Process([PACK / "cublas_leak"], LIBRARY, settings)
    handles = process.result()
    (report,) = process.reports()
    require(len(report["leaks"]) == 1, f"not one site: {report['leaks']}")
    (leak,) = report["leaks"]
    seen = [(one["function"], Path(one["file"]).name, one["line"]) for one in leak["frames"]]
    require(seen == [("cublasCreate_v2", "", 0), ("main", source.name, line)], f"frames: {seen}")
    require(leak["blocks"] >= handles, f"{leak['blocks']} blocks for {handles} handles")
    require(not any("-g" in text for text in report["advice"]), f"advice: {report['advice']}")
    return f"{leak['bytes'] // MIB} MiB in {leak['blocks']} blocks at {source.name}:{line}"


def leaks():
    jobs = {
        "PyTorch": workload("torch_job", "eager"),
        "CuPy": workload("cupy_job", "own"),
        "Numba": workload("numba_job"),
    }
    caches = {f"{name}'s cache": partial(labelled, job, name) for name, job in jobs.items()}
    return compressor.checks(PACK) | caches | {"cuBLAS's caller": cublas_caller}


def passes(name, check):
    try:
        verdict = f"ok: {name}: {check()}"
    except (Failure, OSError) as error:
        verdict = f"FAILED: {name}: {error}"
    print(f"{verdict}\n", end="", flush=True)
    return verdict.startswith("ok")


PARTS = {
    "programs": programs,
    "frameworks": frameworks,
    "sharing": sharing,
    "messages": neighbours,
    "ranks": ranks,
    "copy": lambda: {"a checked copy": checked_copy},
    "jax": lambda: {"JAX without its cache": uncached_jax},
    "sanitizer": sanitizer,
    "leaks": leaks,
    "advice": partial(advice.checks, workload, LIBRARY),
    "following": partial(following.checks, workload, PACK),
    "census": partial(census.checks, workload, PACK),
    "arrays": partial(census.arrays, PACK),
    "package": partial(census.package, workload, PACK),
    "card": lambda: card.checks(workload, PACK, ":".join(filter(None, cublas_folders()))),
    "managed": lambda: {"managed": partial(card.unit_tests, PACK, "QuietGpu")},
    "tensors": partial(tensors.checks, workload, LIBRARY, same_results),
    "cost": lambda: {"tensors": partial(tensors.cost, workload("torch_scenes", "timed"), LIBRARY)},
    "array_cost": lambda: {
        name: partial(tensors.cost, workload("timed_arrays", name), LIBRARY)
        for name in ("cupy", "jax")
    },
    "resnet": lambda: {"ResNet-18": partial(training.compare, workload("resnet"), LIBRARY, LOGS)},
    "first_steps": lambda: {
"ResNet-18": partial(training.first_steps, workload("resnet"), LIBRARY)},
    "fill": lambda: {"churn": partial(pages.fill, PACK / "fill", LIBRARY)},
    "churn": lambda: {"a card that fills": partial(pages.churn, PACK / "churn", LIBRARY)},
    "async": lambda: {"ResNet-18": partial(pages.async_backend, workload("resnet"), LIBRARY)},
    "partner": lambda: {
        "60% of the card": partial(
            running_out.neighbours, PACK / "partner", workload("emptying"), LIBRARY
        )
    },
    "spill": lambda: {
        "a long batch": partial(running_out.spikes, workload("spike"), PACK / "partner", LIBRARY)
    },
    "sleep": partial(sleep.answers, workload, PACK),
    "sleep_speed": lambda: {"16 GiB": partial(sleep.speed, workload, LIBRARY)},
    "sleep_turns": lambda: {"three servers": partial(sleep.in_turn, workload, LIBRARY)},
    "sleep_stress": lambda: {"32 threads": partial(sleep.stress, PACK)},
    "sleep_cost": lambda: {
        "launches": partial(sleep.gate_cost, PACK, "launch"),
        "copies": partial(sleep.gate_cost, PACK, "copy"),
        "PyTorch": partial(tensors.cost, workload("torch_scenes", "timed"), LIBRARY, sleep.AWAKE),
    },
    "saving": lambda: {"the report on speed": partial(saving.check, PACK, LIBRARY)},
    "stress": lambda: {"32 threads": stress},
    "decay": lambda: {"a second process": decay},
}

checks = PARTS[sys.argv[2]]()
# Timed exchanges need the GPU to themselves.
is_timed = sys.argv[2] in ("messages", "array_cost", "sleep_cost")
with ThreadPoolExecutor(1 if is_timed else len(checks)) as threads:
    sys.exit(0 if all(list(threads.map(passes, checks, checks.values()))) else 1)
