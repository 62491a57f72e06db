"""Writes the man page from the command's own help, so the two can't drift apart.

usage: man_page.py CUDAPOOL
"""

import re
import subprocess
import sys


def ask(*arguments: str) -> str:
    command = [sys.argv[1], *arguments]
    return subprocess.check_output(command, encoding="utf-8").strip()


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return r"\&" + text if text.startswith(".") else text


def roff(help_text: str) -> list[str]:
    """Tables of options become tagged paragraphs; other lines keep their breaks.

    CLI11 2.5 and later indent an option further, and put spaces between its names.
    """
    lines: list[str] = []
    for line in help_text.splitlines():
        entry = re.fullmatch(r" {2,10}(\S.*?)(?: {2,}(.*))?", re.sub(", +--", ",--", line.rstrip()))
        if not line.strip():
            lines.append(".PP")
        elif entry:
            lines += [".TP", rf"\fB{escaped(entry[1])}\fR", escaped(entry[2] or "")]
        elif line.startswith(" "):
            lines.append(escaped(line.strip()))
        else:
            lines += [".br", escaped(line)]
    return [line for line in lines if line]


def main() -> None:
    overview = ask("--help")
    summary, _, rest = overview.partition("\n")
    page = [
        f'.TH CUDAPOOL 1 "" "{ask("--version")}"',
        ".nh",
        ".ad l",
        ".SH NAME",
        r"cudapool \- " + escaped(summary[0].lower() + summary[1:].rstrip(".")),
        ".SH DESCRIPTION",
        *roff(rest),
    ]
    listing = overview.lower().partition("subcommands:")[2].strip("\n").partition("\n\n")[0]
    for name in re.findall(r"^  ([a-z]+) ", listing, re.M):
        page += [f".SH CUDAPOOL {name.upper()}", *roff(ask(name, "--help"))]
    page += [
        ".SH ENVIRONMENT",
        r"\fBLD_PRELOAD=\fIpath\fB/libcudapool.so\fR serves a program without this command.",
        r"The options of \fBcudapool run\fR are then variables:",
        r"\fB\-\-limit 2G\fR is \fBCUDAPOOL_LIMIT=2G\fR.",
    ]
    print("\n".join(page))


if __name__ == "__main__":
    main()
