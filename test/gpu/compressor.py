"""What must be said about programs/compressor.cu, on a real GPU and on the simulated one alike."""

import json
import os
import re
import resource
import signal
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from process import require

MIB = 1 << 20
SOURCE = Path(__file__).parent / "programs/compressor.cu"
# The size that each line leaks.
SIZES = {
    number: int(found[1]) * MIB
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
    if (found := re.search(r"cudaMalloc\(&scratch\.\w+, (\d+) \* mib", line))
}


def run(program, mode, environment, status=0):
    with tempfile.TemporaryDirectory() as folder:
        settings = {"CUDAPOOL_LIMIT": "2G", "CUDAPOOL_REPORT": f"stderr,{folder}/r.json"}
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        done = subprocess.run(
            [program, mode, "100"],
            env=os.environ | environment | settings,
            capture_output=True,
            text=True,
            timeout=60,
        )
        require(done.returncode == status, f"ended with status {done.returncode}\n{done.stderr}")
        return json.loads(Path(folder, "r.json").read_text()), done.stderr


def leaking(program, environment):
    report, told = run(program, "leaking", environment, -signal.SIGABRT)
    warning, _, post_mortem = told.partition("cudapool: out of memory")
    require("keeps growing" in warning, f"no warning came before the failure\n{told}")
    require("Verdict: leak" in post_mortem, f"the verdict is not a leak\n{told}")

    # 16 chunks fit in 2 GiB, and the first buffer of the next.
    blocks = {line: 17 if size == 64 * MIB else 16 for line, size in SIZES.items()}
    expected = [(SOURCE.name, line, size * blocks[line], True) for line, size in SIZES.items()]
    for sites in (report["last_failure"]["sites"], report["leaks"]):
        leads = [site["frames"][0] | site for site in sites]
        found = [(Path(s["file"]).name, s["line"], s["bytes"], s["growing"]) for s in leads]
        require(len(found) == 5 and found == expected, f"{found} is not {expected}\n{told}")
    for line, count in blocks.items():
        named = f"{count} blocks  codec::make_scratch ({SOURCE.name}:{line}) < codec::compress"
        require(named in post_mortem, f"line {line} is not named\n{told}")
    return f"warned, and each line is named\n{told}"


def sound(program, environment):
    for mode, kept in (("mended", []), ("keeping", [(1800 * MIB, False)])):
        report, told = run(program, mode, environment)
        require(not report["warnings"] and "growing" not in told, f"{mode} was warned\n{told}")
        leaks = [(leak["bytes"], leak["growing"]) for leak in report["leaks"]]
        require(leaks == kept, f"{mode} leaks {leaks}\n{told}")
    return "no warning"


def checks(pack):
    found = {"LD_LIBRARY_PATH": f"{pack}:{pack / 'lib'}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    preloaded = found | {"LD_PRELOAD": str(pack / "libcudapool.so")}
    builds = {"static": preloaded, "shared": preloaded, "linked": found}
    return {
        f"{build}, {check.__name__}": partial(check, pack / f"compressor_{build}", environment)
        for build, environment in builds.items()
        for check in (leaking, sound)
    }
