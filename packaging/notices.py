"""Prints the notices of the libraries that are compiled in, as their own packages give them.

usage: notices.py CHART_LIBRARY COMPILER...
CHART_LIBRARY is empty if the page has none.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

HEADERS = {
    "Boost": "boost/intrusive/set.hpp",
    "{fmt}": "fmt/format.h",
    "nlohmann/json": "nlohmann/json.hpp",
    "CLI11": "CLI/CLI.hpp",
    "libbacktrace": "backtrace.h",
}


def output_of(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True).stdout


def header_path(compiler: list[str], header: str) -> Path | None:
    text = output_of(*compiler, "-x", "c++", "-E", "-", given=f"#include <{header}>")
    found = re.search(rf'^# 1 "(.*/{re.escape(header)})"', text, re.MULTILINE)
    return Path(found[1]) if found else None


def from_conda(file: Path) -> list[Path]:
    for prefix in file.parents:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_bytes())
            if str(file.relative_to(prefix)) not in package["files"]:
                continue
            unpacked = Path(package["link"]["source"]) / "info/licenses"
            installed = [prefix / name for name in package["files"] if "share/licenses/" in name]
            return [path for path in [*sorted(unpacked.rglob("*")), *installed] if path.is_file()]
    return []


def from_debian(file: Path) -> list[Path]:
    owner = output_of("dpkg-query", "--search", str(file)) if shutil.which("dpkg-query") else ""
    notice = Path("/usr/share/doc") / owner.partition(":")[0] / "copyright"
    return [notice] if owner and notice.is_file() else []


def notice_for(file: Path) -> str:
    """The licence files of the package that holds it, or else its own opening comment."""
    if paths := from_conda(file) or from_debian(file):
        return "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in paths)
    opening = re.match(r"/\*.*?\*/|(//.*?\n)+", file.read_text("utf-8", "replace"), re.DOTALL)
    return opening[0] if opening else ""


def main(chart_library: str, compiler: list[str]) -> None:
    files = {name: header_path(compiler, header) for name, header in HEADERS.items()}
    files["libstdc++ and libgcc"] = Path(output_of(*compiler, "-print-prog-name=cc1").strip())
    if chart_library:
        files["dygraphs"] = Path(chart_library)
    print("cudapool's binaries hold code from the libraries below.")
    for name, file in files.items():
        notice = notice_for(file.resolve()).strip() if file and file.is_file() else ""
        if not notice:
            print(f"warning: no notice was found for {name}", file=sys.stderr)
        print(f"\n==== {name} ====\n\n{notice or 'Its package has no notice.'}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
