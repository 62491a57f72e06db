"""Processes that sleep, on a real GPU."""

import subprocess
import time
from functools import partial
from statistics import median

from process import Process, require

MANUAL = {"CUDAPOOL_SLEEP": "manual"}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
AWAKE = {"pages": {"CUDAPOOL_BACKING": "pages"}, "pooled": {"CUDAPOOL_SLEEP": "10min"}}
SLEEPS = 50


def ask(server, name):
    server.send_line(name)
    return server.next_result()


def sleeps_of(process):
    return sum(gpu["sleeps"] for report in process.reports() for gpu in report["gpus"])


def same_answers(command, pack, settings):
    server = Process(command, pack / "libcudapool.so", MANUAL | settings, time_limit=280)
    expected = ask(server, "answer")
    for number in range(SLEEPS):
        done = subprocess.run(
            [pack / "cudapool", "sleep", str(server.pid)], capture_output=True, text=True
        )
        require(" moved " in done.stdout, done.stdout + done.stderr)
        actual = ask(server, "answer")
        require(actual == expected, f"{actual} after sleep {number}, and {expected} before")
    server.finish()
    require(sleeps_of(server) == SLEEPS, f"it slept {sleeps_of(server)} times")
    return " ".join(done.stdout.split())


def answers(workload, pack):
    def case(kind, gib, **settings):
        return partial(same_answers, workload("sleepy_server", kind, gib), pack, settings)

    return {
        "Llama, expandable": case("llama", "16", **EXPANDABLE),
        "Llama": case("llama", "2"),
        "Llama, async": case("llama", "1", PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync"),
        "CuPy": case("cupy", "1"),
        "JAX": case("jax", "1", XLA_PYTHON_CLIENT_MEM_FRACTION="0.04"),
    }


def speed(workload, library):
    server = Process(workload("sleepy_server", "weights", "16"), library, MANUAL, time_limit=240)
    seen = ask(server, "speeds")
    server.finish()
    require(seen["left"] < 1, f"it keeps too much: {seen}")
    return seen


def in_turn(workload, library):
    """Another process leaves 20 GiB free, so that the host has RAM for two sleepers."""
    server = partial(workload, "sleepy_server", "tensors")
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    total = int(subprocess.check_output(query)) / 1024
    ballast = Process(server(str(total - 21)))
    used, _ = ask(ballast, "card")
    servers, expected = [], []
    for _ in range(3):
        servers.append(Process(server(str(0.6 * (total - used))), library, MANUAL))
        expected.append(ask(servers[-1], "answer"))
    start = time.monotonic()
    for _ in range(2):
        actual = [ask(each, "answer") for each in servers]
        require(actual == expected, f"{actual} in place of {expected}")
    seconds = (time.monotonic() - start) / 6
    for each in (*servers, ballast):
        each.finish()
        require("host memory" not in each.output(), each.output())
    return f"{0.6 * (total - used):.1f} GiB each; {seconds:.1f} s for an answer"


def stress(pack):
    command = [pack / "stress", "1000", "220", "sleeps"]
    run = Process(command, pack / "libcudapool.so", MANUAL, time_limit=240)
    outcome = run.result()
    require(outcome["damaged"] == 0, f"canaries were damaged: {outcome}")
    require(outcome["checked"] * 2 == outcome["operations"], f"blocks went unchecked: {outcome}")
    require(sleeps_of(run) >= 1000, f"it slept {sleeps_of(run)} times: {outcome}")
    return f"{sleeps_of(run)} sleeps: {outcome}"


def gate_cost(pack, call):
    """A loop of nothing but that call, in which the driver's form and the hook take turns.

    Processes differ by more than the gate costs, so only times from within one are compared.
    """
    hooks, whole = {name: [] for name in AWAKE}, []
    for _ in range(15):
        for name, settings in AWAKE.items():
            run = Process([pack / "call_cost", call, "1"], pack / "libcudapool.so", settings)
            driver, hook, check = run.result()
            hooks[name].append(hook + check)
            whole.append(driver + hook + check)
    for name, each in hooks.items():
        print(f"  {name}: ns in the library for each call, by process: {sorted(each)}")
    gate = median(hooks["pooled"]) - median(hooks["pages"])
    return f"{gate} ns of {median(whole):.0f} for each call: {gate / median(whole):+.2%}"
