"""Growth and failures in shapes that have fooled the verdicts, live on the simulated GPU."""

import re
import unittest
from pathlib import Path

from rig import BUILD, CUDAPOOL, MIB, Case, lines_in, total

SOURCE = Path(__file__).with_name("growth.cpp")
GROWTH = BUILD / "test/sites/growth"
NATIVE = BUILD / "test/corpus/native"
CHECK = "--fail-on-growth=1M"
LIMIT = "--limit=1G"


def marked(name):
    lines = SOURCE.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// site: {name}"))
    return number


class Scenes(Case):
    def scene(self, name, *flags, status=0, program=GROWTH, env=None):
        command = (CUDAPOOL, "run", "--report=stderr,r.json", *flags, "--", program, name)
        self.told = self.call(*command, status=status, env=env).stderr
        return self.saved()


class Growth(Scenes):
    def test_one_block_in_a_thousand_of_a_hot_loop_fails_the_check(self):
        self.assertGreater(self.scene("rare_leak", CHECK, status=1)["growing_bytes"], 360 * MIB)
        (leak,) = self.scene("rare_leak", CHECK, "--stacks=all", status=1)["leaks"]
        self.assertIn(marked("rare"), lines_in(SOURCE, leak))
        self.assertEqual((leak["growing"], leak["bytes"]), (True, 400 * MIB))

    def test_a_leak_after_more_stacks_than_are_kept_whole_is_named(self):
        report = self.scene("leak_after_many_stacks", CHECK, LIMIT, "--stacks=all", status=1)
        self.assertEqual(report["last_failure"]["verdict"], "leak")
        self.assertIn(marked("late"), lines_in(SOURCE, report["leaks"][0]))
        self.assertGreater(report["growing_bytes"], 1000 * MIB)

    def test_all_of_a_thousand_growing_sites_count(self):
        self.assertEqual(self.scene("many_sites", "--stacks=all")["growing_bytes"], 10_000 * MIB)
        self.call(CUDAPOOL, "report", "--fail-on-growth=9999M", "r.json", status=1)

    def test_a_leak_is_warned_of_after_a_spike_was(self):
        self.scene("spike_then_leak", LIMIT)
        warned = re.findall(r"warning: memory.*\n.*?_leak \(growth.cpp:(\d+)", self.told)
        self.assertEqual(list(map(int, warned)), [marked("spike"), marked("after the spike")])

    def test_a_check_that_sees_no_sites_fails_and_says_why(self):
        self.scene("finder", CHECK, "--stacks=off", status=1)
        self.assertRegex(self.told, "growth check failed: it can't judge .*STACKS=off")


class Failures(Scenes):
    def test_a_job_that_found_its_batch_has_recovered(self):
        self.assertTrue(self.scene("finder", LIMIT)["last_failure"]["recovered"])
        summary = self.told.rpartition("cudapool: growth")[2]
        self.assertIn("recovered from its last failure", summary)
        self.assertNotIn("Out of memory", summary)

    def test_the_failure_that_ends_a_job_has_a_post_mortem_after_many_that_did_not(self):
        self.assertFalse(self.scene("finder_then_fatal", LIMIT)["last_failure"]["recovered"])
        post_mortem = self.told.rpartition("cudapool: out of memory")[2]
        self.assertRegex(post_mortem, f"(?s)^: 500 MiB.*:{marked('fatal')}.*:{marked('weights')}")

    def test_padding_is_named_and_its_cure_works(self):
        self.scene("odd_sizes", "--limit=2G", program=NATIVE, status=1)
        cure = re.search(r"pads blocks to whole pages\. (\w+)=(\w+) cures", self.told).groups()
        self.scene("odd_sizes", "--limit=2G", program=NATIVE, env=dict([cure]))

    def test_a_trace_of_a_producer_and_a_consumer_is_whole(self):
        self.scene("producer_and_consumer", "--pools=none", "--trace=t")
        report = self.json_of("report", "t")
        self.assertFalse(report["partial"])
        self.assertEqual((total(report, "frees"), report["leaked_bytes"]), (20_000, 0))


if __name__ == "__main__":
    unittest.main()
