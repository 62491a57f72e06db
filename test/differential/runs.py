"""Runs random_calls on two simulated cards."""

import os
import shlex
import subprocess
from dataclasses import dataclass

CARDS = {"CUDASIM_DEVICES": "2", "CUDASIM_MEMORY": "2G"}
HANG_SECONDS = 60


@dataclass
class Run:
    command: str
    lines: list[str]
    complaint: str  # Empty if the program ended well.


def run(arguments: list[str], settings: dict[str, str]) -> Run:
    settings = CARDS | {"CUDAPOOL_REPORT": os.devnull} | settings
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("CUDAPOOL_", "CUDASIM_"))}
    words = ["scripts/sim", "env", *(f"{k}={v}" for k, v in settings.items()), *arguments]
    command = shlex.join(words)
    try:
        done = subprocess.run(
            arguments,
            env=inherited | settings,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=HANG_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Run(command, [], "it hung")
    lines = done.stdout.splitlines()
    complaint = ""
    if done.returncode != 0:
        faults = sorted({line for line in lines if line.startswith("FAULT")})
        complaint = "\n".join([f"exit status {done.returncode}", *faults, done.stderr]).strip()
    return Run(command, lines, complaint)
