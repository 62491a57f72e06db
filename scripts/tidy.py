"""Runs clang-tidy once on each C++ translation unit of a Meson build.

usage: tidy.py BUILD_FOLDER JOBS
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

PREPROCESSOR_FLAGS = ("-I", "-D", "-U", "-isystem", "-include", "-std=", "-pthread")


class Unit(NamedTuple):
    file: Path
    flags: list[str]


def library_flags() -> list[str]:
    """Points clang at the C and C++ libraries that the build's compiler uses."""
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    search = subprocess.run(
        [*compiler, "-E", "-v", "-x", "c++", os.devnull], capture_output=True, text=True, check=True
    )
    folders = [Path(line).resolve() for line in re.findall(r"^ (/\S+)$", search.stderr, re.M)]
    # GCC's own folder holds intrinsics that only GCC can parse, so clang's come before it.
    return ["-nostdlibinc"] + [
        ("-idirafter" if (folder / "stddef.h").exists() else "-isystem") + str(folder)
        for folder in folders
    ]


def preprocessor_flags(command: str) -> list[str]:
    words = shlex.split(command)
    return [
        word
        for previous, word in zip(words, words[1:])
        if word.startswith(PREPROCESSOR_FLAGS) or previous in PREPROCESSOR_FLAGS[:5]
    ]


def sources(file: Path) -> frozenset[Path]:
    """The sources that a unity file includes, or the file itself."""
    if "-unity" not in file.name:
        return frozenset([file])
    included = re.findall(r"#include *<(.+)>", file.read_text())
    return frozenset((file.parent / name).resolve() for name in included)


def units(build: Path) -> list[Unit]:
    """Largest first, leaving out those whose sources are all in another."""
    found = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = (build / entry["file"]).resolve()
        if file.suffix == ".cpp":
            found.append((sources(file), Unit(file, preprocessor_flags(entry["command"]))))
    found.sort(key=lambda pair: len(pair[0]), reverse=True)
    covered: set[Path] = set()
    chosen = []
    for included, unit in found:
        if any(build not in source.parents for source in included - covered):
            covered |= included
            chosen.append(unit)
    return chosen


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    libraries = library_flags()
    config = Path(__file__).resolve().parent.parent / ".clang-tidy"

    def passes(unit: Unit) -> bool:
        command = ["clang-tidy", "--quiet", f"--config-file={config}", str(unit.file), "--"]
        result = subprocess.run(
            [*command, "-Wno-everything", "-Wthread-safety", *unit.flags, *libraries],
            cwd=build,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(int(sys.argv[2])) as pool:
        results = list(pool.map(passes, units(build)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
