"""Reads the advice about a framework's cache from a report, follows it, and checks the effect."""

import re
from functools import partial

from process import Process, require

# Numba frees eleven arrays at a time, so this leaves some waiting.
ROUNDS = 50
ARRAY_BYTES = 8 << 20
# PyTorch's switch is advised only where its tensors are not seen.
NO_TENSORS = {"CUDAPOOL_FRAMEWORKS": "off"}
# The card is shared with other checks.
MODEST = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.1"}


def report_of(command, library, settings=None):
    process = Process(command, library, MODEST | NO_TENSORS | (settings or {}), time_limit=90)
    result = process.result()
    return result, max(process.reports(), key=lambda report: on_card(report, "allocations"))


def on_card(report, key):
    return sum(pool[key] for pool in report["pools"] if pool["kind"] in ("device", "async"))


def about(framework, report):
    return [line for line in report["advice"] if line.startswith(f"{framework}'s own cache")]


def summary(report):
    pools = [(p["kind"], p["allocations"], p["frees"], p["live_bytes"]) for p in report["pools"]]
    leaks = [(leak["framework"], leak["bytes"], leak["frames"][:1]) for leak in report["leaks"][:3]]
    return f"(kind, allocations, frees, live) {pools}; advice {report['advice']}; leaks {leaks}"


def followed(framework, command, library):
    expected, before = report_of(command, library)
    require(about(framework, before), f"no advice: {summary(before)}")
    (line,) = about(framework, before)
    settings = dict(re.findall(r"\b([A-Z_]{8,})=(\w+)", line))
    statements = re.findall(r"\b[a-z_.]+\(None\)", line)
    require(settings or statements, f"nothing to follow in: {line}")
    require(on_card(before, "frees") < ROUNDS, f"the cache hid nothing: {summary(before)}")

    actual, after = report_of([*command, *statements], library, settings)
    require(actual == expected, f"the result went from {expected} to {actual}")
    require(on_card(after, "frees") >= ROUNDS, f"arrays are still hidden: {summary(after)}")
    require(not about(framework, after), f"the advice is given again: {summary(after)}")
    return f"{on_card(before, 'frees')} frees were seen, and then {on_card(after, 'frees')}"


def withheld(command, library):
    _, report = report_of(command, library)
    is_labelled = any(leak["framework"] == "PyTorch" for leak in report["leaks"])
    require(is_labelled, f"the cache holds nothing: {summary(report)}")
    require(not about("PyTorch", report), f"a job that captures was advised: {summary(report)}")
    return "labelled, and not advised"


def checks(workload, library):
    named = {
        f"{name}'s switch": partial(
            followed, name, workload("dropping_job", name, str(ROUNDS), str(ARRAY_BYTES)), library
        )
        for name in ("PyTorch", "CuPy", "Numba", "JAX")
    }
    graphed = workload("torch_job", "graphed")
    return named | {"PyTorch with a graph": partial(withheld, graphed, library)}
