"""What the figures were measured on."""

from __future__ import annotations

import ctypes
import os
import re
from pathlib import Path

from .errors import BenchError


def _first_match(path: str, pattern: str) -> str:
    try:
        found = re.search(pattern, Path(path).read_text(), re.MULTILINE)
    except OSError:
        found = None
    return found[1] if found else "unknown"


def describe() -> dict[str, str]:
    """Asks the driver about its first GPU, without making a context that would share it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise _no_gpu("NVIDIA's driver is not installed") from error
    name, memory, device = ctypes.create_string_buffer(256), ctypes.c_size_t(), ctypes.c_int()
    status = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        or driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
    )
    if status != 0:
        raise _no_gpu(f"the driver answers with error {status}")
    return {
        "GPU": name.value.decode(errors="replace"),
        "memory": f"{memory.value / 2**30:.0f} GiB",
        "driver": _first_match("/proc/driver/nvidia/version", r"\s(\d+\.\d+[.\d]*)\s"),
        "CPU": _first_match("/proc/cpuinfo", r"^model name\s*: (.+)"),
        "cores": str(len(os.sched_getaffinity(0))),
    }


def _no_gpu(reason: str) -> BenchError:
    return BenchError(
        f"there is no GPU here ({reason}), so nothing was measured. "
        "--build-only DIR makes a folder to take to a machine that has one."
    )
