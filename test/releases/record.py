"""Fills a new release's folder from that release's own build. A folder is never changed afterwards.

usage: BUILD_ROOT=BUILD PYTHONPATH=test/cli python3 test/releases/record.py CUDA_INCLUDE FOLDER
"""

import os
import re
import shutil
import sys
from pathlib import Path

from interface import RECORDING, Interface
from rig import BUILD, CUDAPOOL, pooled

# None is a default, and each is spelled as a report's `settings` spells it.
SETTINGS = {
    "SIZE": "8M",
    "LIMIT": "512M",
    "SPILL": "1G",
    "CACHE": "16M",
    "DECAY": "off",
    "PINNED_CACHE": "4M",
    "ALIGNMENT": "1K",
    "POOLS": "device,pinned,managed",
    "BACKING": "pages",
    "FREE": "fence",
    "FILL": "zero",
    "STACKS": "off",
    "FRAMEWORKS": "off",
    "SUPPRESS": "leak_tables",
    "REPORT": "new.json",
    "TRACE": "new.trace",
    "TRACE_LIMIT": "2M",
    "VERBOSE": "1",
}
VALUES = {
    "--" + name.lower().replace("_", "-"): v for name, v in SETTINGS.items() if name != "VERBOSE"
} | {
    "--runs": "2",
    "--interval": "2",
    "--pid": "{pid}",
    "--base": "report.json",
    "--html": "page.html",
    "--fail-on-leak": "1G",
    "--fail-on-growth": "1G",
    "--to": "perfetto",
    "-o": "other",
    "--output": "other",
}
# What each subcommand needs, around the flag that is tried.
LINES = {
    "": "FLAG",
    "run": "run FLAG -- {sample}",
    "compare": "compare --runs 1 FLAG -- {sample}",
    "top": "top --once FLAG {pid}",
    "trim": "trim FLAG {pid}",
    "report": "report FLAG report.json",
    "replay": "replay FLAG run.trace",
    "tune": "tune FLAG run.trace",
    "export": "export --to torch -o out FLAG run.trace",
    "doctor": "doctor FLAG",
}
HOST_NAME = """#include <cstring>
extern "C" int gethostname(char* name, std::size_t size) {
  return !std::strncpy(name, "node", size);
}
"""


def command_lines(build):
    """One for each subcommand, and one for each flag in its help."""
    listed = build.call(CUDAPOOL, "--help").stdout.lower().partition("subcommands:")[2]
    for subcommand in ["", *re.findall(r"^  ([a-z]+)  ", listed, re.M)]:
        line = LINES[subcommand]
        if subcommand:
            yield line.replace(" FLAG", "")
        text = build.call(CUDAPOOL, *subcommand.split(), "--help").stdout
        for names in re.findall(r"^ {2,10}((?:-\w, *)?--[a-z-]+)", text, re.M):
            for flag in re.split(", *", names):
                words = f"{flag} {VALUES[flag]}" if flag in VALUES else flag
                yield f"report {words}" if flag == "--pid" else line.replace("FLAG", words)


def record_sample(build, cuda_include):
    """Under a made-up host name, and with its source in /src."""
    shutil.copy(Path(__file__).with_name("sample.cpp"), build.folder)
    (build.folder / "host.cpp").write_text(HOST_NAME)
    flags = ["-std=c++20", "-g", f"-fdebug-prefix-map={build.folder}=/src", "-rdynamic"]
    flags += ["-isystem", cuda_include, f"-L{BUILD}/test/sim", "-lcudart"]
    build.call("g++", "sample.cpp", "host.cpp", "-o", "sample", *flags)
    os.environ["SAMPLE"] = str(build.folder / "sample")
    build.call("./sample", env=pooled("report.json") | RECORDING | {"CUDAPOOL_TRACE": "run.trace"})


def main(cuda_include, folder):
    release = Path(folder)
    release.mkdir()
    build = Interface()
    build.setUp()
    record_sample(build, cuda_include)
    for name in ("report.json", "run.trace"):
        shutil.copy(build.folder / name, release)
    replayed = build.call(CUDAPOOL, "replay", "run.trace", "--json").stdout
    (release / "replay.json").write_text(replayed)
    names = re.findall(r"(\w+)=", build.saved("report.json")["settings"])
    for name, lines in {
        "exports.txt": sorted(build.exports()),
        "variables.txt": [f"CUDAPOOL_{name}={SETTINGS[name]}" for name in names],
        "commands.txt": command_lines(build),
        "keys.txt": sorted(build.json_keys()),
    }.items():
        (release / name).write_text("".join(line + "\n" for line in lines))
    build.doCleanups()


if __name__ == "__main__":
    main(*sys.argv[1:])
