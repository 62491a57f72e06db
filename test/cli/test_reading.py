"""cudapool report and top."""

import json
import os
import pty
import signal
import unittest
from pathlib import Path

from rig import CUDAPOOL, MIB, PATIENCE, STEPS, Case, pooled, total

SAMPLE = Path(__file__).parents[1] / "unit/report_format_1.json"


class SavedReports(Case):
    def write(self, name, rank=None, uuid="GPU-a", live=0, sites=(), **heading):
        """A made-up report; `sites` are (file, bytes)."""
        report = json.loads(SAMPLE.read_text()) | {"rank": rank} | heading
        report["pools"][0] |= {"gpu_uuid": uuid, "live_bytes": live, "peak_live_bytes": 2 * live}
        report["leaks"] = [
            {"bytes": size, "blocks": 1, "frames": [{"function": "f", "file": file, "line": 1}]}
            for file, size in sites
        ]
        (self.folder / name).write_text(json.dumps(report))

    def test_a_saved_report_reads_as_the_program_printed_it(self):
        printed = self.call(STEPS, "keep=3", "churn=9", env=pooled("stderr,r.json")).stderr
        self.assertEqual(self.call(CUDAPOOL, "report", "r.json").stdout, printed)
        self.assertEqual(self.json_of("report", "-", input=json.dumps(self.saved())), self.saved())

    def test_fail_on_leak_fails_the_leaking_program_and_passes_the_mended_one(self):
        for steps, status in ((["keep=2", "churn=9"], 1), (["churn=9"], 0)):
            self.call(STEPS, *steps, env=pooled("r.json"))
            self.call(CUDAPOOL, "report", "--fail-on-leak", "1M", "r.json", status=status)
        self.call(CUDAPOOL, "report", "--fail-on-leak", "0", "r.json")

    def test_ranks_merge_by_physical_card_and_by_site(self):
        self.write("0.json", 0, "GPU-a", 10, [("/x/own.cu", 6), ("/x/all.cu", 4)], ranks=8)
        self.write("1.json", 1, "GPU-b", 50, [("/y/all.cu", 4)], ranks=8, complete=False)
        self.write("3.json", 3, "GPU-a", 20, [("/x/all.cu", 4)], ranks=8)
        job = self.json_of("report", ".", "0.json")
        cards = [(card["gpu_uuid"], card["processes"], card["live_bytes"]) for card in job["cards"]]
        self.assertEqual(cards, [("GPU-a", 2, 30), ("GPU-b", 1, 50)])
        self.assertEqual([leak["bytes"] for leak in job["leaks"]], [12, 6])
        self.assertEqual((job["worst_rank"], job["complete"]), (1, False))

        text = self.call(CUDAPOOL, "report", ".", "--fail-on-leak=79", status=1).stdout
        for part in (
            "3 processes on 2 cards",
            "Worst: rank 1",
            "Missing ranks: 2, 4-7",
            "Killed or still running: rank 1",
            "f (all.cu:1), in 3 of 3 processes",
        ):
            self.assertIn(part, text)

    def test_base_shows_and_checks_only_what_grew(self):
        self.write("old.json", live=9 * MIB, sites=[("kept.cu", 8 * MIB), ("leak.cu", MIB)])
        self.write("new.json", live=11 * MIB, sites=[("kept.cu", 8 * MIB), ("leak.cu", 3 * MIB)])
        arguments = ("report", "new.json", "--base", "old.json")
        text = self.call(CUDAPOOL, *arguments, "--fail-on-leak=2M").stdout
        self.assertRegex(text, r"grew by 2.00 MiB\n +2.00 MiB .*leak.cu:1\)\n\Z")
        self.assertEqual(
            self.json_of(*arguments, "--fail-on-leak=1M", status=1)["grown_bytes"], 2 * MIB
        )

    def test_unreadable_input_is_status_1_with_the_file_and_the_cause(self):
        for text, cause in (
            ("", "empty"),
            ("cudapool: ./a (pid 1)", "text report"),
            (SAMPLE.read_text()[:200], "not valid JSON"),
            ('{"format": 1, "complete": true, "pools": 3}', "pools should be a list"),
        ):
            (self.folder / "bad").write_text(text)
            done = self.call(CUDAPOOL, "report", str(SAMPLE), "bad", status=1)
            self.assertRegex(done.stderr, f"^cudapool: bad: .*{cause}")
        done = self.call(CUDAPOOL, "report", "/dev/zero", status=1)
        self.assertIn("not a cudapool report", done.stderr)
        self.assertIn("no .json file", self.call(CUDAPOOL, "report", ".", status=1).stderr)

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            self.call(CUDAPOOL, "report", str(SAMPLE), stdout=full, status=1)

    def test_colour_is_for_a_terminal_that_wants_it(self):
        for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
            screen, terminal = pty.openpty()
            self.call(CUDAPOOL, "report", str(SAMPLE), env=env, stdout=terminal)
            self.assertEqual(b"\x1b[" in os.read(screen, 4096), coloured)
            os.close(screen)
            os.close(terminal)
        self.assert_harmless(self.call(CUDAPOOL, "report", str(SAMPLE)).stdout)


class LiveFigures(Case):
    def test_asking_a_process_counts_what_it_did_just_before(self):
        steps = ["keep=1", "say=", "wait"] * 4
        process = self.start(STEPS, *steps, env=pooled("off"))
        self.until_live(process, MIB)
        for blocks in (2, 3, 4):
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            report = self.json_of("report", f"--pid={process.pid}")
            self.assertEqual(total(report, "live_bytes"), blocks * MIB)

    def test_a_stopped_process_gives_its_last_figures_and_a_note(self):
        process = self.start(STEPS, "keep=1", "say=", "wait", env=pooled("off"))
        self.until_live(process, MIB)
        process.send_signal(signal.SIGSTOP)
        done = self.call(CUDAPOOL, "report", f"--pid={process.pid}", "--json")
        self.assertEqual(total(json.loads(done.stdout), "live_bytes"), MIB)
        self.assertIn(f"process {process.pid} has not refreshed its figures", done.stderr)

    def test_figures_follow_a_running_process_and_leave_no_file(self):
        process = self.start(STEPS, "keep=1", "say=", "wait", "keep=2", "wait", env=pooled("off"))
        self.until_live(process, MIB)
        print(file=process.stdin, flush=True)
        self.until_live(process, 3 * MIB)

        (report,) = self.json_of("top", str(process.pid), "--once")["processes"]
        self.assertEqual((report["complete"], total(report, "allocations")), (False, 2))
        self.assertEqual(self.files(), [])
        self.assertEqual(process.communicate(timeout=PATIENCE), ("", ""))
        self.assertEqual(process.returncode, 0)

    def test_several_processes_get_a_row_each_with_the_largest_first(self):
        script = '"$0" keep=2 say= wait | { read -r _; "$0" keep=4 say= wait; }'
        shell = self.start("sh", "-c", script, STEPS, env=pooled("off"))
        rows = self.call(CUDAPOOL, "top", str(shell.pid)).stdout.splitlines()[1:-1]
        self.assertEqual([row.split()[3] for row in rows], ["4.00", "2.00"])

    def test_a_forked_child_is_not_counted_as_a_second_holder(self):
        script = '"$0" keep=1 fork say= wait; true'
        shell = self.start("sh", "-c", script, STEPS, env=pooled("off"))
        self.assertEqual(len(self.json_of("top", str(shell.pid))["processes"]), 1)

    def test_a_process_with_no_figures_gets_the_reason(self):
        for env, reason in ((None, "not running under cudapool"), (pooled(), "no CUDA memory yet")):
            process = self.start(STEPS, "say=", "wait", env=env)
            self.assertIn(reason, self.call(CUDAPOOL, "top", str(process.pid), status=1).stderr)
        done = self.call(CUDAPOOL, "report", "--pid", "2000000000", status=1)
        self.assertIn("there is no process", done.stderr)


if __name__ == "__main__":
    unittest.main()
