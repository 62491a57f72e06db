"""Choosing cells, reading traces and outliving failures, with a script in place of the program."""

import contextlib
import io
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from runner import catalogue, traces
from runner.catalogue import ALLOCATORS, MICRO, Workload, select
from runner.errors import BenchError
from runner.results import Results
from runner.session import Session, plan

PROGRAM = """#!/bin/sh
shift
echo "cudapool: free=$CUDAPOOL_FREE size=$CUDAPOOL_SIZE preload=$LD_PRELOAD." >&2
for cell; do
  case $cell in
    hang*) kill -ALRM $$ ;;
    fail*) echo "cudaMalloc: out of memory" >&2; exit 1 ;;
    spoil*) trap 'exit 3' EXIT ;;
  esac
  echo '{"times": [2e-6], "tails": [], "partial": false, "seconds": 0.1}'
done
"""


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)


class Choosing(unittest.TestCase):
    def test_patterns_and_suites_pick_in_the_catalogues_order(self):
        self.assertEqual(
            [a.name for a in select(ALLOCATORS, "cub, rmm-*")], ["rmm-pool", "rmm-arena", "cub"]
        )
        self.assertEqual({w.suite for w in select(catalogue.workloads(), "micro")}, {MICRO})

    def test_a_misspelt_name_is_an_error(self):
        with self.assertRaisesRegex(BenchError, "'rmm' matches none of: driver,"):
            select(ALLOCATORS, "cub,rmm")

    def test_close_contenders_repeat_their_jobs_in_alternate_order(self):
        turns = plan(
            select(ALLOCATORS, "driver,rmm-pool,cub"),
            select(catalogue.workloads(), "idle-sync,small"),
            None,
        )
        self.assertEqual(
            [f"{allocator.name} {cell.name}" for allocator, [cell] in turns],
            [
                "driver idle-sync",
                "driver small",
                "rmm-pool small",
                "cub small",
                "cub small",
                "rmm-pool small",
                "rmm-pool small",
                "cub small",
            ],
        )


class Traces(InFolder):
    def read(self, *rows, header="Thread,Time,Action,Pointer,Size,Stream"):
        path = self.folder / "log.csv"
        path.write_text("\r\n".join([header, *(f"1,0,{row},0" for row in rows)]), "utf-8-sig")
        return traces.read_steps(path)

    def test_a_freed_slot_is_used_again(self):
        steps = self.read(
            "allocate,a,1", "allocate,b,2", "free,a,1", "allocate,c,3", "allocate,a,4"
        )
        self.assertEqual(steps, [(0, 1), (1, 2), (0, 0), (0, 3), (2, 4)])

    def test_what_took_no_memory_in_this_log_is_left_out(self):
        steps = self.read("free,x,8", "allocate,0,0", "allocate failure,0,9", "allocate,a,1")
        self.assertEqual(steps, [(0, 1)])

    def test_a_bad_log_gets_its_line_and_cause(self):
        for rows, message in (
            (["allocate,a,1", "allocate,b,-1"], "line 3: the size '-1'"),
            (["allocate,a,1", "allocate,a,1"], "line 3: 'a' is allocated while"),
            (["resize,a,1"], "line 2: unknown action"),
            ([], "holds no allocation"),
        ):
            with self.assertRaisesRegex(BenchError, message):
                self.read(*rows)
        with self.assertRaisesRegex(BenchError, "line 1: expected comma-separated"):
            self.read(header="Action;Pointer;Size")


class Sessions(InFolder):
    def run_cells(self, allocator, *kinds):
        program = self.folder / "bench-cuda"
        program.write_text(PROGRAM)
        program.chmod(0o755)
        cells = [Workload(f"{kind}{index}", "", MICRO, kind) for index, kind in enumerate(kinds)]
        output = self.folder / "results.json"
        session = Session(
            self.folder, self.folder, Path("libm.so.6"), Results([], "", {}, {}), output
        )
        with contextlib.redirect_stdout(io.StringIO()):
            session.run([(select(ALLOCATORS, allocator)[0], cells)])
        return Results.load(output)

    def outcomes(self, *arguments):
        return [cell.error or cell.times for cell in self.run_cells(*arguments).cells]

    def test_a_failing_or_hanging_cell_loses_no_other(self):
        self.assertEqual(
            self.outcomes("driver", "good", "hang", "good", "fail", "good"),
            [[2e-6], "timed out", [2e-6], "cudaMalloc: out of memory", [2e-6]],
        )

    def test_an_allocator_that_keeps_failing_is_given_up(self):
        self.assertEqual(self.outcomes("driver", *["hang"] * 9), ["timed out"] * 3)

    def test_a_bad_exit_is_recorded_and_keeps_the_figures(self):
        self.assertEqual(self.outcomes("driver", "spoil"), [[2e-6], "exit status 3"])

    def test_a_missing_program_is_a_failure(self):
        self.assertEqual(self.outcomes("cub", "good"), ["bench-cub: No such file or directory"])

    def test_the_users_own_settings_reach_no_allocator(self):
        own = {"CUDAPOOL_SIZE": "1G", "LD_PRELOAD": "/somewhere/libcudapool.so"}
        with mock.patch.dict(os.environ, own):
            self.assertIn("free= size= preload=.", self.run_cells("driver", "good").logs[0])
            self.assertIn(
                "free=fence size= preload=libm.so.6.",
                self.run_cells("cudapool-fence", "good").logs[0],
            )
