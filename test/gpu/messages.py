"""GPU buffers pass between two processes through real UCX and Open MPI."""

import os
from pathlib import Path
from statistics import median

from process import Process, require

TURNS = 3
MOST_SLOWDOWN = 1.1


def exchange(command: list[str | Path], library: Path, settings: dict[str, str]) -> str:
    times: dict[tuple[str, bool], list[float]] = {}
    for _ in range(TURNS):
        for preloaded in (None, library):
            run = Process(command, preloaded, settings, time_limit=60)
            outcome = run.result()
            require(outcome["wrong"] == 0, f"{run.name}: {outcome['wrong']} messages were wrong")
            for buffers in ("fresh", "reused"):
                times.setdefault((buffers, bool(preloaded)), []).append(outcome[buffers])
    run.require_served(800)
    pairs = {name: (median(times[name, True]), median(times[name, False])) for name, _ in times}
    text = ", ".join(f"{name} {pooled} us against {bare}" for name, (pooled, bare) in pairs.items())
    require(all(pooled <= MOST_SLOWDOWN * bare for pooled, bare in pairs.values()), text)
    return text


def search_path(*folders: Path) -> dict[str, str]:
    return {
        "LD_LIBRARY_PATH": ":".join([*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")])
    }


def through_ucx(pack: Path, library: Path, version: str, **settings: str) -> str:
    settings |= search_path(pack / f"ucx{version}/libucx/lib", pack / "lib")
    settings["UCX_TLS"] = "self,posix,cuda_copy,cuda_ipc"
    return exchange([pack / "exchange_ucx"], library, settings)


def through_mpi(pack: Path, library: Path) -> str:
    home = pack / "openmpi"
    choices = {
        "pml": "ob1",
        "btl": "self,smcuda",
        "opal_cuda_support": "1",
        "plm": "isolated",
        "oob_tcp_if_include": "lo",
    }
    settings = {f"OMPI_MCA_{name}": value for name, value in choices.items()}
    settings |= search_path(home / "lib", pack / "lib") | {"OPAL_PREFIX": str(home)}
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
    return exchange([home / "bin/mpirun", *options, pack / "exchange_mpi"], library, settings)
