"""Builds the benchmark programs into a folder that can be moved to the machine with the GPU."""

from __future__ import annotations

import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import BenchError

ROOT = Path(__file__).resolve().parents[3]
LIBRARY = "libcudapool.so"
MANIFEST = "build.json"
RMM_VERSION = "26.10.0"

# Relative to ROOT, where the tools run, so that objects stay good when the checkout moves.
_SOURCES = Path("tools/bench")
_OBJECTS = Path(".deps/bench-objects")
_RMM = Path(f".deps/rmm-{RMM_VERSION}")
_RMM_LIBRARIES = ("librmm/lib64/librmm.so", "rapids_logger/lib64/librapids_logger.so")
_RMM_INCLUDES = ("librmm/include/rapids", "librmm/include", "rapids_logger/include")


def _run(*command: str | Path, capture: bool = False) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=ROOT, text=True, stdout=subprocess.PIPE if capture else None)
    if done.returncode != 0:
        raise BenchError(f"this failed: {shlex.join(words)}")
    return done.stdout.strip() if capture else ""


def _with_headers(source: Path) -> str:
    text = (ROOT / source).read_text(encoding="utf-8")
    headers = re.findall(r'^#include "(.+)"', text, re.MULTILINE)
    return text + "".join(_with_headers(Path(header)) for header in headers)


class _Nvcc:
    def __init__(self, arch: str, cudart: str) -> None:
        try:
            self.path = _run(ROOT / "scripts/find-nvcc", capture=True)
        except BenchError as error:
            raise BenchError("the benchmark needs the CUDA Toolkit's nvcc on PATH") from error
        about = _run(self.path, "--version", capture=True)
        self.version = about.rpartition(", V")[2].split()[0]
        self.arch = f"-arch={arch}"
        self.cudart = cudart

    def compile(self, source: Path, *extra: str) -> Path:
        """The object for a source. It is named for all that went into it, and made only once."""
        flags = ["-std=c++20", "-O2", "-DNDEBUG", "-I.", "-Xcompiler=-Wall,-Wextra", *extra]
        if source.suffix == ".cu":
            flags.append(self.arch)
        key = hashlib.sha256(f"{self.version}{flags}{_with_headers(source)}".encode()).hexdigest()
        target = _OBJECTS / f"{source.stem}-{key[:16]}.o"
        if not (ROOT / target).exists():
            print(f"compiling {source}", flush=True)
            (ROOT / _OBJECTS).mkdir(parents=True, exist_ok=True)
            _run(self.path, *flags, "-c", source, "-o", target.with_suffix(".part"))
            (ROOT / target.with_suffix(".part")).replace(ROOT / target)
        return target

    def link(self, program: Path, *inputs: str | Path) -> None:
        # nvcc hands its arguments to a shell, so no path of the user's goes to it.
        linked = _OBJECTS / program.name
        _run(
            self.path,
            self.arch,
            "-cudart",
            self.cudart,
            "--no-device-link",
            "-Xlinker=-s",
            *inputs,
            "-lpthread",
            "-o",
            linked,
        )
        shutil.move(ROOT / linked, program)


def _fetch_rmm(nvcc: _Nvcc) -> bool:
    def present() -> bool:
        return all((ROOT / _RMM / library).exists() for library in _RMM_LIBRARIES)

    if not present():
        package = f"librmm-cu{nvcc.version.partition('.')[0]}=={RMM_VERSION}"
        print(f"fetching {package}", flush=True)
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "install",
                "--quiet",
                "--only-binary=:all:",
                "--upgrade",
                "--target",
                str(ROOT / _RMM),
                package,
            ]
        )
    return present()


def _build_rmm(nvcc: _Nvcc, shared: Sequence[Path], folder: Path) -> None:
    # RMM's own copy of CCCL must come before the toolkit's, which nvcc adds as a system folder.
    includes = [f"-I{_RMM / include}" for include in _RMM_INCLUDES]
    adapter = nvcc.compile(_SOURCES / "allocators/rmm.cpp", *includes)
    libraries = [_RMM / library for library in _RMM_LIBRARIES]
    nvcc.link(folder / "bench-rmm", *shared, adapter, *libraries)
    for library in libraries:
        shutil.copy(ROOT / library, folder)


def build_library() -> Path:
    _run(ROOT / "scripts/build")
    return ROOT / "build/shim" / LIBRARY


def build(folder: Path, arch: str, cudart: str, library: Path, traces: Sequence[Path]) -> None:
    nvcc = _Nvcc(arch, cudart)
    folder.mkdir(parents=True, exist_ok=True)
    _run("strip", "-o", folder / LIBRARY, library)
    sources = sorted(path.relative_to(ROOT) for path in (ROOT / _SOURCES).rglob("*.c[pu]*"))
    shared = [nvcc.compile(source) for source in sources if source.parent.name != "allocators"]
    for source in (_SOURCES / "allocators/cuda.cpp", _SOURCES / "allocators/cub.cu"):
        nvcc.link(folder / f"bench-{source.stem}", *shared, nvcc.compile(source))
    versions = {"nvcc": nvcc.version, "arch": arch, "runtime": cudart}
    if _fetch_rmm(nvcc):
        _build_rmm(nvcc, shared, folder)
        versions["RMM"] = RMM_VERSION
    else:
        print("pip could not fetch RMM, so its cells will be marked as failed", file=sys.stderr)
    for trace in traces:
        if trace.parent != folder:
            shutil.copyfile(trace, folder / trace.name)
    manifest = {"versions": versions, "traces": [trace.name for trace in traces]}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
