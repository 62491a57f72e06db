"""Runs the corpus on a real GPU, and scores the live reports.

usage: record.py PACK OUTPUT [JOB...], where test/gpu/pack.sh made PACK
OUTPUT gets each job's trace, report and log. Copy a trace to traces/ to have it replayed in tests.
"""

import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpus import FOLDER, jobs


def record(job, pack, folder, output):
    program = ["./native"] if job.file == "native" else [sys.executable, job.file]
    name = output / job.job
    flags = [*job.flags.split(), "--trace", f"{job.job}.trace", f"--report=stderr,{job.job}.json"]
    with name.with_suffix(".log").open("w") as log:
        subprocess.run(
            ["timeout", "100", pack / "cudapool", "run", *flags, "--", *program, job.job],
            cwd=folder,
            stdout=log,
            stderr=log,
            env=os.environ | {"OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"},
            check=False,
        )
    if not (folder / f"{job.job}.json").exists():
        return ["no report"]
    trace = (folder / f"{job.job}.trace").read_bytes()
    name.with_suffix(".trace.xz").write_bytes(lzma.compress(trace))
    report = Path(shutil.copy(folder / f"{job.job}.json", output))
    return list(job.faults(json.loads(report.read_text())))


def main(pack, output, names):
    output.mkdir(parents=True, exist_ok=True)
    folder = Path(shutil.copytree(FOLDER / "jobs", Path(tempfile.mkdtemp()) / "jobs"))
    shutil.copy(pack / "native", folder)
    chosen = [job for job in jobs() if job.job in names or not names]

    def is_right(job):
        faults = record(job, pack, folder, output)
        is_as_published = not faults or job.is_published_miss
        sys.stdout.write(f"{'ok' if is_as_published else 'FAILED'}: {job.job} {faults or ''}\n")
        return is_as_published

    # A job that fills the card runs alone.
    alone = [job for job in chosen if job.verdict == "another process"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(is_right, [job for job in chosen if job not in alone]))
    return all(results + [is_right(job) for job in alone])


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:]))
