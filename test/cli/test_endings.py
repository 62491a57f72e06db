"""However a process ends, it leaves a report."""

import signal
import unittest

from rig import CUDAPOOL, MIB, PATIENCE, STEPS, Case, pooled, total


class Endings(Case):
    def test_each_way_to_exit_leaves_one_complete_report_and_keeps_the_status(self):
        for ending in ("exit=7", "_exit=7", "_Exit=7", "quick_exit=7", "_exit-at-exit"):
            with self.subTest(ending):
                # Registered first, an exit handler runs after the library's own.
                steps = ["keep=3", "churn=5"]
                steps.insert(len(steps) if "=" in ending else 0, ending)
                done = self.call(STEPS, *steps, env=pooled("r.json,stderr"), status=7)
                self.assertEqual(done.stderr.count("Never freed: 3.00 MiB"), 1)
                self.assertTrue(self.saved()["complete"])
                self.assertEqual(total(self.saved(), "allocations"), 6)
                self.assertEqual(self.files(), ["r.json"])

    def test_a_signal_leaves_the_latest_figures_marked_incomplete(self):
        for number in (signal.SIGTERM, signal.SIGKILL):
            with self.subTest(number.name):
                process = self.start(
                    STEPS, "keep=1", "keep=2", "say=", "wait", env=pooled("r.json")
                )
                self.until(lambda: total(self.saved(), "live_bytes") == 3 * MIB)
                process.send_signal(number)
                self.assertEqual(process.wait(PATIENCE), -number)
                self.assertFalse(self.saved()["complete"])
                self.assertEqual(self.saved()["pid"], process.pid)
                self.assertEqual(self.files(), ["r.json"])

    def test_dying_or_calling_exec_straight_after_the_first_allocation_leaves_a_report(self):
        for ending, status in (("raise=9", -9), ("exec=true", 0)):
            with self.subTest(ending):
                self.call(STEPS, "keep=3", ending, env=pooled("%p.json"), status=status)
                (path,) = self.folder.glob("*.json")
                self.assertFalse(self.saved(path.name)["complete"])
                self.assertEqual(total(self.saved(path.name), "live_bytes"), 3 * MIB)
                path.unlink()

    def test_exit_from_a_signal_handler_in_the_midst_of_allocating_does_not_hang(self):
        steps = ("_exit-on-term", "keep=3", "say=", "churn=2000000000")
        process = self.start(STEPS, *steps, env=pooled("r.json"))
        self.until(lambda: total(self.saved(), "frees") > 0)
        process.terminate()
        self.assertEqual(process.wait(PATIENCE), 7)
        self.assertGreaterEqual(total(self.saved(), "live_bytes"), 3 * MIB)

    def test_the_exit_of_a_child_is_not_taken_for_its_parents(self):
        done = self.call(STEPS, "keep=1", "vfork", "keep=2", "fork", "_exit=0", env=pooled())
        self.assertEqual(done.stderr.count("cudapool:"), 1)
        self.assertIn("Never freed: 3.00 MiB", done.stderr)

    def test_a_program_that_closes_every_descriptor_still_gets_its_report(self):
        self.call(STEPS, "keep=1", "close-all", "keep=2", env=pooled("r.json"))
        self.assertEqual(total(self.saved(), "live_bytes"), 3 * MIB)

    def test_run_prints_the_last_figures_of_a_killed_program_and_leaves_no_file(self):
        launcher = self.start(CUDAPOOL, "run", STEPS, "keep=1", "keep=2", "say=", "wait", "raise=9")
        self.until_live(launcher, 3 * MIB)
        errors = launcher.communicate(timeout=PATIENCE)[1]
        self.assertEqual(launcher.returncode, -signal.SIGKILL)
        self.assertIn("was ended by signal 9", errors)
        self.assertIn("Not yet freed: 3.00 MiB in 2 blocks", errors)
        self.assertEqual(self.files(), [])

    def test_run_prints_the_last_figures_of_a_process_lost_below_a_script(self):
        for ending in ("raise=9", "exec=true"):
            done = self.call(CUDAPOOL, "run", "sh", "-c", f'"$0" keep=3 {ending}; true', STEPS)
            self.assertIn("Not yet freed: 3.00 MiB", done.stderr)


if __name__ == "__main__":
    unittest.main()
