"""The library on a thread with a small stack, and under a signal's handler that exits."""

import itertools
import subprocess
import unittest

from rig import BUILD, PATIENCE, Case, pooled

AWKWARD = BUILD / "test/sites/awkward"
WAYS = ("exit", "_exit", "quick_exit")
TRACED = {"CUDAPOOL_TRACE": "t.trace", "CUDAPOOL_TRACE_LIMIT": "1M"}
SETTINGS = pooled("stderr,r.json") | {"CUDAPOOL_LIMIT": "64M"}


class SmallStack(Case):
    def test_all_of_the_librarys_work_fits_a_thread_of_16_kib(self):
        for more in ({}, TRACED, {"CUDAPOOL_SUPPRESS": "other", "CUDAPOOL_VERBOSE": "1"}):
            with self.subTest(more):
                told = self.call(AWKWARD, "small_stack", env=SETTINGS | more, status=7).stderr
                for words in ("warning: memory", "Verdict: leak", "bad free", "GPU 0 device: "):
                    self.assertIn(words, told)
                self.assertIn("Nested::take (awkward.cpp:", (self.folder / "now.txt").read_text())
                self.assertTrue(self.saved()["complete"])


class ExitInAHandler(Case):
    def interrupt(self, place, way, number, more):
        """What was said, or None if the program ended before the signal was due."""
        done = subprocess.run(
            [AWKWARD, place, way, str(number)],
            capture_output=True,
            timeout=PATIENCE,
            **self.options(SETTINGS | more),
        )
        self.assertIn(done.returncode, (0, 7), (place, way, number, more, done.stderr))
        return done.stderr if done.returncode == 7 else None

    def sweep(self, place):
        """Interrupts the early calls one by one and the later ones in growing steps."""
        number, turn = 1, 0
        while self.interrupt(place, WAYS[turn % 3], number, (TRACED, {})[turn % 2]) is not None:
            number, turn = number + 1 + number // 14, turn + 1
        self.assertGreater(turn, 30)

    def test_under_any_mutex(self):
        self.sweep("mutex")

    def test_inside_malloc(self):
        self.sweep("heap")

    def test_at_any_moment_of_the_fast_path_there_is_a_report_or_a_line_that_says_why_not(self):
        for place, turn in itertools.product(("timer", "per_thread"), range(60)):
            told = self.interrupt(place, WAYS[turn % 3], 1000 + 97 * turn, (TRACED, {})[turn % 2])
            self.assertRegex(told, "Never freed|no final report")


if __name__ == "__main__":
    unittest.main()
