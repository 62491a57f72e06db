"""Reads each kind of advice from a report of a corpus job, follows it, and runs the job again."""

import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from process import Process, require

JOBS = Path(__file__).resolve().parents[1] / "corpus/jobs"
LIMIT = {"CUDAPOOL_LIMIT": "2G"}


def python(file, job):
    return [sys.executable, JOBS / file, job]


def run(command, library, settings, status=0):
    process = Process(command, library, settings, time_limit=70)
    process.finish(status)
    return max(process.reports(), key=lambda report: len(report["pools"])), process.output()


def advised(variable, told):
    found = re.search(rf"{variable}=([\w:]*\w)", told)
    require(found, f"{variable} is not advised\n{told}")
    return {variable: found[1]}


def by_setting(command, variable, library):
    _, told = run(command, library, LIMIT, status=1)
    setting = advised(variable, told)
    run(command, library, LIMIT | setting)
    return f"it finishes with {setting}"


def by_spilling(command, library):
    _, told = run(command, library, LIMIT, status=1)
    spill = advised("CUDAPOOL_SPILL", told)
    _, told = run(command, library, LIMIT | spill)
    card = advised("CUDAPOOL_LIMIT", told.partition("With no spill")[2])
    run(command, library, card)
    return f"it finishes with {spill}, and with {card}"


def by_editing(job, settings, edit, library):
    """`edit` changes the script's lines, by what the post-mortem says."""
    script = Path(shutil.copy(JOBS / "plain.py", tempfile.mkdtemp()))
    command = [sys.executable, script, job]
    report, _ = run(command, library, settings, status=1)
    lines = script.read_text().splitlines()
    edit(lines, report["last_failure"] | {"advice": report["advice"]})
    script.write_text("\n".join(lines))
    run(command, library, settings)
    return f"it finishes after the verdict '{report['last_failure']['verdict']}'"


def remove_the_cap(lines, failure):
    cap = re.search(r"remove the cap of ([\w.]+\w)", failure["explanation"])
    require(cap, failure["explanation"])
    lines[:] = [line for line in lines if cap[1] not in line]


def delete_the_graph(lines, failure):
    require("until the graphs are deleted" in failure["explanation"], failure["explanation"])
    lines.insert(failure["frames"][0]["line"] - 1, "    del graph")


def make_what_stays_first(lines, failure):
    require("long-lived blocks first" in failure["advice"][0], failure["advice"])
    lines[lines.index("    small = small[::4]")] = "    small = small[:90]"


def keep_only_a_number(lines, failure):
    require(failure["verdict"] == "leak", failure["explanation"])
    lines[failure["sites"][0]["frames"][0]["line"] - 1] += ".item()"


def less_is_held(command, library):
    before, told = run(command, library, {})
    after, _ = run(command, library, advised("CUDAPOOL_BACKING", told))
    held = [report["pools"][0]["peak_reserved_bytes"] >> 20 for report in (before, after)]
    require(held[1] < 0.8 * held[0], f"it held {held} MiB")
    return f"it held {held[0]} MiB, and then {held[1]}"


def is_named(report):
    return any(frame["line"] for leak in report["leaks"] for frame in leak["frames"])


def with_all_stacks(command, library):
    _, told = run(command, library, {})
    require(is_named(run(command, library, advised("CUDAPOOL_STACKS", told))[0]), "it has no line")
    return "the leak has its line"


def with_debug_info(native, library):
    stripped = Path(tempfile.mkdtemp(), "native")
    subprocess.run(["strip", "--strip-debug", "-o", stripped, native], check=True)
    before, told = run([stripped, "forgets_each_frame"], library, LIMIT, status=1)
    require("Build with -g" in told and not is_named(before), told)
    after, told = run([native, "forgets_each_frame"], library, LIMIT, status=1)
    require("Build with -g" not in told and is_named(after), told)
    return "the leak has its line"


def without_preallocation(command, library):
    share = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.05"}
    before, told = run(command, library, share)
    after, _ = run(command, library, share | advised("XLA_PYTHON_CLIENT_PREALLOCATE", told))
    held = [sum(report["gpus"][0]["parts"].values()) >> 20 for report in (before, after)]
    require(held[1] < held[0] / 2, f"it held {held} MiB")
    return f"it held {held[0]} MiB, and then {held[1]}"


def checks(workload, pack):
    native, plain = pack / "native", partial(python, "plain.py")
    ragged = workload("torch_scenes", "ragged")
    kinds = {
        "spill, a fine-tune": (by_spilling, python("language.py", "trainer_batch_too_large")),
        "spill, an optimizer": (by_spilling, plain("optimizer_too_large")),
        "expandable segments": (by_setting, ragged, "PYTORCH_CUDA_ALLOC_CONF"),
        "long-lived blocks first": (by_editing, "fragmented", LIMIT, make_what_stays_first),
        "pages, to fit": (by_setting, [native, "odd_sizes"], "CUDAPOOL_BACKING"),
        "pages, to hold less": (less_is_held, [native, "odd_sizes"]),
        "PyTorch's cap": (by_editing, "own_cap", {}, remove_the_cap),
        "a graph's pool": (by_editing, "graph_pool_in_the_way", LIMIT, delete_the_graph),
        "a leak's line": (by_editing, "sums_loss_with_its_graph", LIMIT, keep_only_a_number),
        "all stacks": (with_all_stacks, [native, "forgets_one_in_a_thousand"]),
        "debug information": (with_debug_info, native),
        "JAX's preallocation": (without_preallocation, workload("jax_job")),
    }
    return {name: partial(*check, pack / "libcudapool.so") for name, check in kinds.items()}
