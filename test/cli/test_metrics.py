"""cudapool top --prometheus, as Prometheus's own parsers read it."""

import os
import shutil
import sys
import unittest

from rig import CUDAPOOL, KINDS, MIB, STEPS, Case, on_a_lifelike_card, pooled, use_own_packages

use_own_packages()
try:
    from prometheus_client.parser import text_string_to_metric_families
except ImportError:
    print("the metrics' tests need prometheus_client")
    sys.exit(77)


class Metrics(Case):
    def scrape(self, *arguments):
        """Gives the samples. The text must be UTF-8, with each series once."""
        text = self.call(CUDAPOOL, "top", "--prometheus", *arguments).stdout
        if promtool := shutil.which("promtool"):
            self.call(promtool, "check", "metrics", input=text)
        families = list(text_string_to_metric_families(text))
        self.assertEqual(len(families), len({family.name for family in families}))
        self.assertNotIn("unknown", {family.type for family in families})
        samples = [sample for family in families for sample in family.samples]
        self.assertEqual(len(samples), len({(s.name, *s.labels.items()) for s in samples}))
        return samples

    def scrape_job(self, *steps, **variables):
        process = self.start(*KINDS, *steps, "wait", env=on_a_lifelike_card("off", **variables))
        self.report = self.until_published(process)
        self.samples = self.scrape(str(process.pid))

    def find(self, name, **labels):
        name = f"cudapool_{name}"
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def value(self, name, **labels):
        (sample,) = self.find(name, **labels)
        return sample.value

    def test_the_figures_are_those_of_the_report(self):
        job = {"SLURM_JOB_ID": "77", "OMPI_COMM_WORLD_RANK": "3", "CUDAPOOL_LIMIT": "1G"}
        self.scrape_job("train=40", "arrays=2", "mapped=8", **job)
        (gpu,), (tensors,) = self.report["gpus"], self.report["frameworks"]
        who = {"pid": str(self.report["pid"]), "user": self.report["user"]}
        who |= {"job_id": "77", "rank": "3", "program": os.path.basename(sys.executable)}
        card = who | {"gpu": "0", "gpu_uuid": gpu["gpu_uuid"]}
        parts = {s.labels["part"]: s.value for s in self.find("part_bytes", **card)}
        self.assertEqual(parts, gpu["parts_now"])
        self.assertEqual(self.value("nvml_bytes", **card), sum(parts.values()))
        self.assertEqual(self.value("limit_bytes", **card), 1024 * MIB)
        self.assertEqual(self.value("live_bytes", kind="array"), 8 * MIB)
        self.assertEqual(self.value("reserved_bytes", kind="device"), tensors["reserved_bytes"])
        self.assertEqual(self.value("tensor_live_bytes", **card), 160 * MIB)
        self.assertEqual(self.value("growing_bytes", **who), 160 * MIB)
        self.assertEqual(self.value("failures_total", **who), 0)
        self.assertEqual(self.value("process_info", command=f"{KINDS[0]} {KINDS[2]}"), 1)

    def test_a_figure_that_is_unknown_is_left_out(self):
        self.scrape_job("mapped=8", CUDASIM_NVML="no-sizes")
        self.assertEqual(self.find("nvml_bytes") + self.find("limit_bytes"), [])
        self.assertEqual(self.value("held_bytes"), 8 * MIB)

    def test_no_command_can_break_the_format(self):
        name = b'./"a\\"} 1\nforged 2\xff\xc3\xa9\\'
        (self.folder / os.fsdecode(name)).symlink_to(STEPS)
        env = pooled("off") | {"SLURM_JOB_ID": '"\n\\'}
        process = self.start(name, "keep=2", "say=", "wait", env=env)
        self.until_published(process)
        self.samples = self.scrape(str(process.pid))
        (info,) = self.find("process_info")
        self.assertIn('"a\\"} 1\\x0aforged 2', info.labels["command"])
        self.assertRegex(info.labels["command"], r"2(\\xff|\ufffd)é\\$")
        self.assertEqual(info.labels["job_id"], '"\\x0a\\')

    def test_a_launcher_with_no_processes_below_it_gives_a_count_of_none(self):
        (sample,) = self.scrape(str(self.start("sh", "-c", "echo; read -r _").pid))
        self.assertEqual((sample.name, sample.value), ("cudapool_processes", 0))

    def test_it_goes_with_no_other_format(self):
        self.call(CUDAPOOL, "top", "--prometheus", "--json", status=2)


if __name__ == "__main__":
    unittest.main()
