"""What a recording leaves behind, and what the command makes of it, on the simulated GPU."""

import os
import pty
import resource
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from rig import BUILD, CUDAPOOL, MIB, PATIENCE, STEPS, Case, pooled, total

JOB = str(BUILD / "test/trace/job")
FIGURES = str(Path(__file__).parents[2] / "scripts/trace-figures")


def tracing(**more):
    return pooled("r.json") | {"CUDAPOOL_TRACE": "t.trace"} | more


class Recording(Case):
    def test_a_program_that_never_allocates_leaves_no_trace(self):
        self.call(STEPS, "stream", env=tracing())
        self.assertEqual(self.files(), [])

    def test_a_killed_program_leaves_every_record(self):
        self.call(STEPS, "keep=4", "churn=20000", "raise=9", env=tracing(), status=-signal.SIGKILL)
        report = self.json_of("replay", "t.trace")
        self.assertEqual((total(report, "allocations"), total(report, "frees")), (20001, 20000))
        self.assertFalse(report["complete"])
        self.assertIn("killed", report["notes"][0])

    def test_an_exit_that_skips_the_handlers_completes_the_trace(self):
        self.call(STEPS, "keep=4", "_exit=0", env=tracing())
        self.assertTrue(self.json_of("replay", "t.trace")["complete"])

    def test_a_forked_child_leaves_the_trace_alone(self):
        self.call(STEPS, "keep=4", "fork", env=tracing())
        self.assertEqual(total(self.json_of("replay", "t.trace"), "allocations"), 1)

    def test_two_processes_keep_their_traces_apart(self):
        first = self.start(STEPS, "keep=4", "say=ready", "wait", env=tracing())
        self.call(STEPS, "keep=6", env=tracing())
        first.stdin.close()
        first.wait()
        traces = [name for name in self.files() if name.endswith(".trace")]
        live = sorted(total(self.json_of("replay", name), "live_bytes") for name in traces)
        self.assertEqual(live, [4 * MIB, 6 * MIB])

    def test_past_the_limit_the_oldest_events_go_and_the_live_blocks_stay(self):
        for more in (["kill"], ["threads"]):
            steps = "50000" if "threads" in more else "250000"
            self.call(
                *(JOB, "1", steps, "plain", "async", "weights", *more),
                env=tracing(CUDAPOOL_TRACE_LIMIT="1M"),
                status=-signal.SIGKILL if "kill" in more else 0,
            )
            (trace,) = self.folder.glob("*.trace")
            self.assertEqual(trace.stat().st_size, MIB)
            report = self.json_of("replay", trace)
            self.assertIn("oldest events went", report["notes"][0])
            self.assertGreater(total(report, "allocations"), 20000)
            self.assertEqual(total(report, "live_bytes"), 64 * MIB)
            self.assertEqual(report["pools"][0]["gpu_name"], self.saved()["pools"][0]["gpu_name"])
            if "threads" in more:
                self.assertIn("job.cpp", report["leaks"][0]["frames"][0]["file"])
            trace.unlink()

    def test_a_full_disk_stops_the_trace_with_one_warning(self):
        def little_room():
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

        done = self.call(STEPS, "churn=100000", env=tracing(), preexec_fn=little_room)
        self.assertRegex(done.stderr, r"\Acudapool: CUDAPOOL_TRACE: cannot write .*stops here\n\Z")
        self.assertEqual(total(self.saved(), "allocations"), 100000)
        self.assertIn(total(self.json_of("replay", "t.trace"), "allocations"), range(1000, 100000))

    def test_cutting_the_file_short_stops_the_trace_with_one_warning(self):
        for size in (0, 100):
            process = self.start(STEPS, "keep=4", "say=", "wait", "churn=20000", env=tracing())
            os.truncate(self.folder / "t.trace", size)
            told = process.communicate(timeout=PATIENCE)[1]
            self.assertEqual(process.returncode, 0)
            self.assertRegex(
                told, r"\Acudapool: CUDAPOOL_TRACE: .* its size; the trace stops here\n\Z"
            )
            self.assertEqual((self.folder / "t.trace").stat().st_size, size)
            for name in self.files():
                (self.folder / name).unlink()

    def test_a_hot_loop_is_all_in_the_file_once_the_program_pauses(self):
        self.start(STEPS, "churn=40000", "say=", "wait", env=tracing())
        self.until(lambda: total(self.json_of("replay", "t.trace"), "frees") == 40000)

    def test_a_path_that_cannot_be_written_spares_the_program(self):
        os.mkfifo(self.folder / "pipe")
        for path, cause in (("missing/t", "No such file"), ("pipe", "not a regular file")):
            done = self.call(STEPS, "churn=10", env=tracing(CUDAPOOL_TRACE=path))
            self.assertEqual(done.stderr.count("\n"), 1)
            self.assertIn(cause, done.stderr)

    def live_and_replayed(self, job):
        for name in self.files():
            (self.folder / name).unlink()
        self.call(JOB, *job.split(), env=tracing(CUDASIM_MEMORY="200M"))
        keys = ("failures", "driver_allocations", "peak_reserved_bytes")
        reports = self.saved(), self.json_of("replay", "t.trace")
        return [{key: total(report, key) for key in keys} for report in reports]

    def test_a_full_card_replays_exactly(self):
        jobs = ["1 3000 plain", "4 3000 plain async", "7 3000 plain async"]
        jobs += [f"{seed} 3000 async corners" for seed in (2, 3, 4)]
        for job in jobs:
            # A tick waits only so long for the job's thread, which a busy machine can outlast. The
            # job's calls are the same each time, so a fault of the replay fails every try.
            for _ in range(5):
                live, replayed = self.live_and_replayed(job)
                if live == replayed:
                    break
            self.assertEqual(replayed, live)
            self.assertGreater(live["failures"], 0)
            tuning = self.json_of("tune", "t.trace")
            self.assertEqual(tuning["recorded_failures"], live["failures"])

    def test_report_shows_a_trace_with_its_leaking_line(self):
        self.call(CUDAPOOL, "run", "--trace=t.trace", "--report=r.json", "--", STEPS, "keep=4")
        (leak,) = self.json_of("report", "t.trace")["leaks"]
        self.assertEqual(leak["frames"], self.saved()["leaks"][0]["frames"])
        done = self.call(CUDAPOOL, "report", "--fail-on-leak=1M", "t.trace", status=1)
        self.assertIn("steps.cpp", done.stdout)


class Commands(Case):
    def write_log(self, sizes, rounds=1):
        rows = [
            f"1,10:00:00.000000,{action},{hex(0x1000 * (place + 1))},{size},0\n"
            for action in ("allocate", "free")
            for place, size in enumerate(sizes)
        ]
        heading = "Thread,Time,Action,Pointer,Size,Stream\n"
        (self.folder / "log.csv").write_text(heading + "".join(rows) * rounds)

    def test_the_limit_sets_the_size_of_the_card(self):
        self.write_log([60 << 30, 60 << 30])
        done = self.call(CUDAPOOL, "replay", "log.csv")
        self.assertIn("1 allocation that the program had would fail", done.stderr)
        self.assertEqual(total(self.json_of("replay", "log.csv", "--limit=120G"), "failures"), 0)
        self.assertIn("does not fit", self.call(CUDAPOOL, "tune", "log.csv").stdout)

    def test_tune_counts_whole_pages(self):
        self.write_log([3 * MIB, MIB // 2, MIB // 2, 5 * MIB], rounds=3)
        tuning = self.json_of("tune", "log.csv")
        self.assertEqual(tuning["peak_live_bytes"], 9 * MIB)
        self.assertEqual(tuning["bare_smallest_limit_bytes"], 12 * MIB)
        self.assertEqual(tuning["smallest_limit_bytes"], 12 * MIB)
        self.assertEqual(tuning["environment"], {"CUDAPOOL_SIZE": "12M"})
        self.assertIn("\nexport CUDAPOOL_SIZE=12M\n", self.call(CUDAPOOL, "tune", "log.csv").stdout)
        table = self.call(sys.executable, FIGURES, f"--command={CUDAPOOL}", "log.csv").stdout
        self.assertIn("| log.csv | chunks | 12 | 9 | 12 | 12 | +0.0% | 75.0% | 12 | 1.33 |", table)

    def test_bad_input_is_named(self):
        (self.folder / "empty").touch()
        (self.folder / "newer").write_bytes(b"\x89CPTRACE\x63" + bytes(15))
        causes = {"missing": "No such", "empty": "empty", ".": "regular", "newer": "format 99"}
        for command in ("replay", "tune"):
            for path, cause in causes.items():
                done = self.call(CUDAPOOL, command, path, status=1)
                self.assertRegex(done.stderr, f"^cudapool: {path}: .*{cause}")
            self.call(CUDAPOOL, command, "empty", "--limit=8", status=2)

    def test_long_work_shows_progress_only_on_a_terminal(self):
        self.write_log([MIB * size for size in range(1, 50)], rounds=3000)
        self.assertEqual(self.call(CUDAPOOL, "replay", "log.csv").stderr, "")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        command = [CUDAPOOL, "tune", "log.csv"]
        with subprocess.Popen(command, stderr=theirs, **self.options({})) as process:
            os.close(theirs)
            self.assertRegex(os.read(ours, 100), rb"Replay \d+ of about \d+: \d+%")
            process.kill()


unittest.main()
