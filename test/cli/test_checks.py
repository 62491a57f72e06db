"""--fail-on-leak and --fail-on-growth see every process of a run, and so does the merged report."""

import re
import unittest

from rig import CUDAPOOL, STEPS, Case

CHECKS = ("--fail-on-leak=1M", "--fail-on-growth=1M")
RUN = (CUDAPOOL, "run", "--report=stderr,r.json")


def in_turn(*steps):
    return "sh", "-c", "; ".join(f"{STEPS} {each}" for each in steps)


class Checks(Case):
    def test_one_command_passes_a_sound_job_and_fails_one_whose_worker_leaks(self):
        for check in CHECKS:
            self.call(CUDAPOOL, "run", check, "--", *in_turn("churn=9", "churn=9"))
            done = self.call(CUDAPOOL, "run", check, "--", *in_turn("churn=9", "leak=30"), status=1)
            self.assertRegex(done.stderr, "check failed: .*120 MiB")

    def test_the_programs_own_status_comes_first(self):
        self.call(CUDAPOOL, "run", *CHECKS, "--", STEPS, "leak=30", "exit=7", status=7)

    def test_a_run_that_used_no_gpu_fails(self):
        done = self.call(CUDAPOOL, "run", *CHECKS, "--", "true", status=1)
        self.assertIn("check failed: no process allocated", done.stderr)

    def test_a_check_of_one_file_covers_the_workers_of_its_run_and_no_others(self):
        job = f"{STEPS} churn=9 say=ready wait < go | (read _; {STEPS} leak=30; echo) > go"
        self.call(*RUN, "--", "sh", "-c", f"mkfifo go; {job}")
        for check in CHECKS:
            self.call(CUDAPOOL, "report", check, "r.json", status=1)
        self.call(*RUN, "--", STEPS, "churn=9")
        self.call(CUDAPOOL, "report", *CHECKS, "r.json")

    def test_a_report_that_an_earlier_run_left_fails(self):
        for program, status in (("true", 0), ("no-such-program", 127)):
            self.call(*RUN, "--", STEPS, "churn=9")
            self.call(CUDAPOOL, "report", *CHECKS, "r.json")
            self.call(*RUN, "--", program, status=status)
            done = self.call(CUDAPOOL, "report", *CHECKS, "r.json", status=1)
            self.assertIn("earlier run", done.stderr)


class Ranks(Case):
    def rank(self, rank, of, *steps, status=0):
        env = {"RANK": str(rank), "WORLD_SIZE": str(of)}
        flags = ("--limit=256M", f"--report=stderr,rank{rank}.json")
        done = self.call(CUDAPOOL, "run", *flags, "--", STEPS, *steps, env=env, status=status)
        return done.stderr

    def test_the_merged_report_leads_with_the_rank_that_failed_first(self):
        alone = self.rank(0, 3, "keep=90", "churn=9")
        told = self.rank(2, 3, "leak=100", status=90)
        self.rank(1, 3, "keep=300", status=90)
        self.assertRegex(told, r"(?s)warning: [^\n]*rank 2.*cudapool: rank 2 ran out of memory")
        text = self.call(CUDAPOOL, "report", *self.files()).stdout
        self.assertRegex(text, r"^.*\n  The first to run out was rank 2 .*\n.*\n  Verdict: leak")
        rows = re.findall(r"^ +(\d) +\d+ +\S+ +(0|\S+ MiB) .*?(ran out: .*)?$", text, re.MULTILINE)
        self.assertEqual([row[2] for row in rows[:3]], ["", "ran out: too large", "ran out: leak"])
        self.assertRegex(alone, f"device .*% +{rows[0][1]}")
        self.assertIn("in 1 of 3 processes (rank 2)", text)

    def test_many_ranks_are_folded_and_the_one_that_leaks_keeps_its_row(self):
        for rank in range(20):
            self.rank(rank, 20, "leak=30" if rank == 17 else "churn=2")
        text = self.call(CUDAPOOL, "report", *self.files()).stdout
        self.assertRegex(text, r"\n +17 .* 120 MiB grew\n.*12 more, up to")

    def test_a_check_fails_when_a_rank_left_no_report(self):
        self.rank(0, 2, "churn=2")
        done = self.call(CUDAPOOL, "report", *CHECKS, "rank0.json", status=1)
        self.assertIn("there is no report of rank 1", done.stderr)


if __name__ == "__main__":
    unittest.main()
