"""What is concluded from a trace is true of its run, and advice has the promised effect."""

import re
import signal
import unittest

from rig import BUILD, CUDAPOOL, MIB, STEPS, Case, pooled, total

JOB = (str(BUILD / "test/trace/job"), "8", "1500", "plain")
SMALL_BLOCKS = (STEPS, "keep-small=100000", "churn=150000")  # 391 MiB are never freed
RAN_OUT = 90


class Traced(Case):
    def record(self, *command, status=0, **variables):
        """Gives the run's own report."""
        env = pooled("r.json") | {"CUDAPOOL_TRACE": "t"} | variables
        self.call(*command, env=env, status=status)
        return self.saved()

    def shown(self, *arguments, **more):
        return self.call(CUDAPOOL, *arguments, **more).stdout


class Partial(Traced):
    def test_a_leak_check_counts_the_blocks_that_a_wrapped_trace_could_not_list(self):
        leaked = total(self.record(*SMALL_BLOCKS, CUDAPOOL_TRACE_LIMIT="1M"), "live_bytes")
        self.call(STEPS, "keep=1", env=pooled("other.json"))
        for inputs in (["t"], ["t", "other.json"], ["t", "--base=other.json"], ["saved.json"]):
            (self.folder / "saved.json").write_text(self.shown("replay", "t", "--json"))
            done = self.call(CUDAPOOL, "report", *inputs, "--fail-on-leak=300M", status=1)
            self.assertRegex(done.stderr, "up to 39. MiB not freed.* larger CUDAPOOL_TRACE_LIMIT")
            self.assertIn("partial", done.stdout)
        done = self.call(CUDAPOOL, "report", "t", f"--fail-on-leak={leaked}")
        self.assertIn("passed, but on a partial record", done.stderr)

        self.record(*SMALL_BLOCKS, CUDAPOOL_TRACE_LIMIT="16M")
        for source in ("t", "r.json"):
            done = self.call(CUDAPOOL, "report", source, "--fail-on-leak=300M", status=1)
            self.assertIn("failed: 391 MiB not freed", done.stderr)

    def test_tune_names_no_card_or_settings_when_blocks_are_missing(self):
        self.record(*SMALL_BLOCKS, CUDAPOOL_TRACE_LIMIT="1M")
        text = self.shown("tune", "t")
        self.assertIn("The smallest card is unknown", text)
        self.assertNotRegex(text, "CUDAPOOL_LIMIT=|export")

    def test_every_view_says_that_the_peak_may_be_missing(self):
        churn = (STEPS, "keep=1", "churn=300000")
        for status, steps in ((0, []), (-signal.SIGKILL, ["raise=9"])):
            limit = "1G" if steps else "1M"
            self.record(*churn, *steps, status=status, CUDAPOOL_TRACE_LIMIT=limit)
            for command in (["report"], ["replay"], ["tune"], ["export", "--to=torch", "-oout"]):
                done = self.call(CUDAPOOL, *command, "t")
                self.assertIn("the real peak may be higher", done.stdout + done.stderr)
                self.assertNotIn("CUDAPOOL_LIMIT=", done.stdout)
            self.assertIn("The base is partial", self.shown("report", "r.json", "--base=t"))

    def test_a_whole_trace_is_not_called_partial(self):
        self.record(STEPS, "keep=1")
        done = self.call(CUDAPOOL, "report", "t", "--fail-on-leak=1M")
        self.assertNotIn("partial", done.stdout + done.stderr + self.shown("tune", "t"))


class RunningOut(Traced):
    def test_a_trace_gives_the_post_mortem_that_its_run_gave(self):
        for step, variables in (
            ("leak=1000", {"CUDASIM_MEMORY": "400M"}),
            ("leak=1000", {"CUDAPOOL_LIMIT": "200M"}),
            ("keep=500", {"CUDASIM_MEMORY": "400M"}),
        ):
            live = self.record(STEPS, "keep=8", step, status=RAN_OUT, **variables)["last_failure"]
            replayed = self.json_of("report", "t")["last_failure"]
            for key in live.keys() - {"frames", "sites", "time"}:
                self.assertEqual(replayed[key], live[key], key)
            self.assertEqual(replayed["sites"][0]["frames"], live["sites"][0]["frames"])

    def test_tune_sends_a_run_that_leaked_until_it_died_to_its_leak(self):
        self.record(STEPS, "leak=1000", status=RAN_OUT, CUDASIM_MEMORY="400M")
        text = self.shown("tune", "t")
        self.assertRegex(text, r"leaked until it ran out.*\n.*allocate \(steps.cpp:\d+\) < leak")
        self.assertNotIn("CUDAPOOL_", text)
        self.assertEqual(self.json_of("tune", "t")["environment"], {})
        self.record(STEPS, "churn=2000", CUDASIM_MEMORY="400M")
        self.assertIn("Smallest card: 2.00 MiB", self.shown("tune", "t"))

    def test_tune_sends_a_run_that_was_too_large_to_a_larger_card(self):
        job = (STEPS, "keep=100", "keep=500")
        self.record(*job, status=RAN_OUT, CUDASIM_MEMORY="400M")
        text = self.shown("tune", "t")
        self.assertIn("on a larger card", text)
        self.assertNotIn("CUDAPOOL_", text)
        self.record(*job, CUDASIM_MEMORY="1G")
        self.assertIn("CUDAPOOL_LIMIT=600M", self.shown("tune", "t"))


class Advice(Traced):
    def exported(self, *flags):
        line = self.shown("tune", "t", *flags).splitlines()[-1]
        self.assertTrue(line.startswith("export "), line)
        return dict(word.split("=") for word in line.split()[1:])

    def test_the_smallest_cards_suffice_alone_and_with_the_advised_settings(self):
        self.record(*JOB)
        limit = re.search(r"CUDAPOOL_LIMIT=(\w+)", self.shown("tune", "t"))[1]
        bare = str(self.json_of("tune", "t")["bare_smallest_limit_bytes"])
        for variables in (
            {"CUDAPOOL_LIMIT": limit},
            self.exported(f"--limit={limit}"),
            {"CUDAPOOL_LIMIT": bare, "CUDAPOOL_POOLS": "none"},
        ):
            self.assertEqual(total(self.record(*JOB, **variables), "failures"), 0, variables)

    def test_the_export_line_saves_driver_calls_whatever_the_recorded_settings(self):
        defaults = self.record(*JOB)
        for recorded in ({}, {"CUDAPOOL_POOLS": "none"}, {"CUDAPOOL_CACHE": "0"}):
            self.record(*JOB, **recorded)
            tuned = self.record(*JOB, **recorded | self.exported())
            self.assertLess(*(total(run, "driver_allocations") for run in (tuned, defaults)))
            self.assertLessEqual(*(total(run, "peak_reserved_bytes") for run in (tuned, defaults)))

    def test_a_card_that_is_too_small_gets_no_settings_and_a_larger_one_does(self):
        self.record(STEPS, "keep=100", "keep=60")
        text = self.shown("tune", "t", "--limit=120M")
        self.assertIn("--limit sets another", text)
        self.assertNotIn("export", text)
        tuned = self.record(STEPS, "keep=100", "keep=60", **self.exported("--limit=160M"))
        self.assertEqual(total(tuned, "driver_allocations"), 1)

    def test_no_reserve_is_larger_than_the_card(self):
        self.record(*JOB)
        card = self.json_of("tune", "t")["smallest_limit_bytes"]
        for trial in self.json_of("tune", "t", f"--limit={card}")["trials"]:
            size = trial["environment"].get("CUDAPOOL_SIZE", "0M")
            self.assertLessEqual(int(size.removesuffix("M")) * MIB, card)

    def test_a_run_that_keeps_growing_does_need_more_when_it_is_longer(self):
        self.record(STEPS, "leak=50")
        text = self.shown("tune", "t")
        self.assertIn("a longer run needs more", text)
        limit = re.search(r"CUDAPOOL_LIMIT=(\w+)", text)[1]
        self.record(STEPS, "leak=50", CUDAPOOL_LIMIT=limit)
        self.record(STEPS, "leak=60", CUDAPOOL_LIMIT=limit, status=RAN_OUT)


if __name__ == "__main__":
    unittest.main()
