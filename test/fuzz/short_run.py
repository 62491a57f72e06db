"""Fuzzes each trace reader for a fixed number of runs, from a fixed seed and one small input.

usage: short_run.py [FUZZER]
"""

import os
import sys
import unittest
from pathlib import Path

from rig import STEPS, Case, pooled
from sample_traces import BASE, RMM_HEADER, Snapshot, rmm_row

RUNS = int(os.environ.get("FUZZ_RUNS", 3000))


class Readers(Case):
    def fuzz(self, parser, *seeds):
        corpus = self.folder / "corpus"
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        limits = (
            f"-runs={RUNS}",
            "-seed=1",
            "-max_len=4096",
            "-malloc_limit_mb=64",
            "-print_funcs=0",
        )
        done = self.call(
            Path(sys.argv[1]).resolve(), f"--parser={parser}", *limits, "corpus", errors="replace"
        )
        self.assertIn(f"Done {RUNS} runs", done.stderr)

    def test_cudapool_trace(self):
        self.call(STEPS, "keep=4", "churn=3", env=pooled("off") | {"CUDAPOOL_TRACE": "t"})
        recorded = (self.folder / "t").read_bytes().rstrip(b"\0") + b"\0" * 16
        self.fuzz(
            "trace", recorded, (Path(__file__).parents[1] / "trace/format_2.trace").read_bytes()
        )

    def test_rmm_log(self):
        log = RMM_HEADER + rmm_row(1, "allocate", BASE, 4096) + rmm_row(2, "free", BASE, 4096)
        saved = log.replace(",", ";").replace("4096", '"4.096,0"', 1).replace("4096", "4,1E+3")
        self.fuzz("rmm", log.encode(), saved.encode(), log.encode("utf-16"))

    def test_torch_snapshot(self):
        snapshot = Snapshot()
        snapshot.free(snapshot.allocate(512, "inner", "outer"))
        blocks = [{"size": 512, "state": "active_allocated"}]
        snapshot.data["segments"].append({"address": BASE, "blocks": blocks})
        self.fuzz("torch", snapshot.dumps(2), snapshot.dumps(4))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("fuzzing needs clang++ with libFuzzer")
        sys.exit(77)
    unittest.main(argv=sys.argv[:1])
