#!/usr/bin/env python3
"""Joins the page's files into one template, and writes it as a C++ source file.

usage: embed.py OUTPUT CHART_LIBRARY FILE...
CHART_LIBRARY may be empty. Scripts are given with each after those that it imports.
"""

import re
import sys
from pathlib import Path


def joined_scripts(scripts: list[str]) -> str:
    """A page that is one file can't import, so the modules share one scope."""
    return re.sub(r"^import [^;]*;\n|^export ", "", "\n".join(scripts), flags=re.MULTILINE)


def inline_library(path: str) -> str:
    text = Path(path).read_text(encoding="utf-8") if path else ""
    text = re.sub(r"^//[#@] sourceMappingURL=.*$", "", text, flags=re.MULTILINE)
    return re.sub(r"<(?=/?script|!--)", r"\\x3c", text, flags=re.IGNORECASE)


def definition(name: str, text: str) -> str:
    return f'const std::string_view {name} = R"cudapool({text})cudapool"sv;\n'


def main(output: str, library: str, *files: str) -> None:
    def contents(suffix: str) -> list[str]:
        return [Path(file).read_text(encoding="utf-8") for file in files if file.endswith(suffix)]

    parts = {
        "STYLE": "".join(contents(".css")),
        "CHART_LIBRARY": inline_library(library),
        "SCRIPT": joined_scripts(contents(".js")),
    }
    before, after = (
        re.sub(r"@([A-Z_]+)@", lambda found: parts[found[1]], half)
        for half in contents(".html")[0].split("@DATA@")
    )
    Path(output).write_text(
        '#include "tools/page/template.hpp"\n'
        'namespace cudapool {\nusing std::string_view_literals::operator""sv;\n'
        + definition("page_before_data", before)
        + definition("page_after_data", after)
        + "}\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
