"""usage: test_card.py COMMAND LIBRARY HOLDER [TEST...]

What a process holds of a card. `AnyGpu` holds on a real GPU too.
"""

import json
import os
import pwd
import signal
import subprocess
import sys
import tempfile
import unittest
from datetime import datetime, timezone
from pathlib import Path

COMMAND, LIBRARY, HOLDER = (str(Path(sys.argv.pop(1)).resolve()) for _ in range(3))
# A sanitized library needs its runtime loaded first.
PRELOAD = f"{os.environ.get('SANITIZER_RUNTIME', '')} {LIBRARY}".strip()
SOURCE = Path(__file__).with_name("holder.cpp")
MIB = 1 << 20
OUT_OF_MEMORY = 2
# The rounds, the kind of the leak, and its part.
LEAKS = {
    "arrays": (60, "array", "arrays"),
    "mipmaps": (20, "array", "arrays"),
    "streams": (600, "stream", "streams"),
    "graphs": (800, "graph", "graphs"),
    "graph_nodes": (20, "graph", "graphs"),
    "modules": (80, "module", "modules"),
    "libraries": (80, "module", "modules"),
    "mapped": (40, "mapped", "mapped"),
}


def line_of(scene):
    lines = SOURCE.read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// site: {scene}"))
    return number


def is_at(site, scene):
    own = [frame["line"] for frame in site["frames"] if frame["file"].endswith(SOURCE.name)]
    return line_of(scene) in own[:2]


def has_nvml(folder):
    return Path(folder, "libnvidia-ml.so.1").exists()


class Holding(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "r.json")

    def hold(self, scene, rounds, form="leaking", **settings):
        """Gives the program's own result, and keeps its report and what it said."""
        self.path.unlink(missing_ok=True)
        own = {"LD_PRELOAD": PRELOAD, "CUDAPOOL_REPORT": f"stderr,{self.path}"}
        done = subprocess.run(
            [HOLDER, scene, form, str(rounds)],
            env=os.environ | own | settings,
            capture_output=True,
            text=True,
            timeout=100,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.told = done.stderr
        self.report = json.loads(self.path.read_text()) if self.path.exists() else None
        self.gpu = self.report["gpus"][0] if self.report else None
        result = json.loads(done.stdout.splitlines()[0].removeprefix("RESULT "))
        self.grown = result["after"] - result["before"] if scene != "totals" else 0
        return result

    def fails_the_leak_check(self):
        check = [COMMAND, "report", "--fail-on-leak", "1M", self.path]
        return self.report and subprocess.run(check, capture_output=True).returncode == 1

    def assert_named(self, scene, grown):
        _, kind, part = LEAKS[scene]
        named = [leak for leak in self.report["leaks"] if is_at(leak, scene)]
        self.assertEqual({leak["kind"] for leak in named}, {kind}, self.told)
        self.assertGreater(grown, 32 * MIB)
        self.assertGreater(sum(leak["bytes"] for leak in named), 0.8 * grown, self.told)
        self.assertLess(self.gpu["parts"][part], 1.1 * grown + 32 * MIB, self.told)
        self.assertTrue(self.fails_the_leak_check())


class AnyGpu(Holding):
    def test_each_kind_of_leak_is_named_by_line_and_the_parts_add_up(self):
        for scene, (rounds, _, _) in LEAKS.items():
            with self.subTest(scene):
                result = self.hold(scene, rounds)
                self.assertEqual(result["error"], 0)
                self.assert_named(scene, self.grown)
                self.assertAlmostEqual(
                    self.gpu["peak_process_bytes"], result["after"], delta=32 * MIB
                )
                self.assertLess(self.gpu["parts"]["unexplained"], 32 * MIB, self.told)
                self.assertGreater(self.gpu["parts"]["context"], 0.9 * result["before"] - 16 * MIB)

    def test_their_mended_forms_pass(self):
        for scene, (rounds, _, _) in LEAKS.items():
            with self.subTest(scene):
                self.assertEqual(self.hold(scene, rounds, "mended")["error"], 0)
                self.assertFalse(self.fails_the_leak_check(), self.told)

    def test_what_a_program_sets_up_and_keeps_is_no_leak(self):
        for scene in ("set_up", "many_then_work"):
            self.hold(scene, 1)
            self.assertFalse(self.fails_the_leak_check(), self.told)
        self.assertGreater(self.gpu["parts"]["streams"], 0.8 * self.grown)

    def test_the_limit_stops_a_leak_of_what_it_binds(self):
        for scene in ("arrays", "mapped", "graph_nodes"):
            with self.subTest(scene):
                result = self.hold(scene, 1000, CUDAPOOL_LIMIT="2G")
                self.assertEqual(result["error"], OUT_OF_MEMORY)
                self.assertAlmostEqual(self.grown, 2040 * MIB, delta=34 * MIB)
                failure = self.report["last_failure"]
                self.assertEqual((failure["verdict"], failure["at_limit"]), ("leak", True))
                self.assertTrue(is_at(failure["sites"][0], scene), self.told)
                self.assertRegex(self.told, r"(?s)warning: memory on GPU 0 keeps.*out of memory")

    def test_the_card_reads_as_large_as_the_limit(self):
        self.assertEqual(self.hold("totals", 1, CUDAPOOL_LIMIT="2G"), [2048 * MIB] * 3)

    def test_what_the_limit_cannot_bind_is_named_once(self):
        self.assertEqual(self.hold("streams", 2000, CUDAPOOL_LIMIT="1G")["error"], 0)
        (warning,) = self.report["warnings"]
        self.assertRegex(warning, r"well past CUDAPOOL_LIMIT \(1.00 GiB\).*context .*streams ")
        self.assertEqual(self.told.count("cudapool: warning:"), 1)

    def test_a_programs_own_pools_count_with_their_idle_memory(self):
        self.hold("own_pool", 4)
        self.assertAlmostEqual(self.gpu["parts"]["pooled"], self.grown, delta=8 * MIB)
        self.assertGreaterEqual(self.grown, 256 * MIB)

    def test_a_kernels_stacks_are_the_contexts_and_have_a_site(self):
        result = self.hold("stacks", 1)
        self.assertGreater(self.grown, 256 * MIB)
        self.assertAlmostEqual(self.gpu["parts"]["context"], result["after"], delta=16 * MIB)
        self.assertTrue(is_at(self.report["peak_sites"][0], "stacks"), self.told)
        self.assertFalse(self.fails_the_leak_check())

    def test_what_no_hook_sees_is_unexplained_and_its_growth_is_told(self):
        self.hold("unseen", 8)
        self.assertAlmostEqual(self.gpu["parts"]["unexplained"], 1024 * MIB, delta=8 * MIB)
        self.assertLess(self.gpu["parts"]["streams"], 32 * MIB)
        self.assertIn("unexplained memory on GPU 0 has grown", self.told)


class QuietGpu(Holding):
    def test_managed_memory_counts_as_far_as_it_is_on_the_card(self):
        result = self.hold("managed", 1)
        self.assertAlmostEqual(self.gpu["parts"]["managed"], 256 * MIB, delta=32 * MIB)
        self.assertAlmostEqual(self.gpu["peak_process_bytes"], result["after"], delta=8 * MIB)


class SimulatedGpu(Holding):
    FOLDERS = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    NO_NVML = {"LD_LIBRARY_PATH": ":".join(name for name in FOLDERS if not has_nvml(name))}
    BLIND = (NO_NVML, {"CUDASIM_NVML": "host-pids"}, {"CUDASIM_NVML": "no-sizes"})

    def test_without_a_figure_from_nvml_the_report_gives_its_own_and_says_so(self):
        for scene, (rounds, _, _) in LEAKS.items():
            self.hold(scene, rounds)
            grown = self.grown
            for settings in self.BLIND:
                with self.subTest(scene, **settings):
                    self.hold(scene, rounds, NEIGHBOUR_MIB="1000", **settings)
                    self.assert_named(scene, grown)
                    self.assertIsNone(self.gpu["process_bytes"])
                    self.assertIsNone(self.gpu["peak_process_bytes"])
                    self.assertIn("by cudapool's own count", self.told)
                    knows_context = settings.get("CUDASIM_NVML") == "host-pids"
                    self.assertEqual(self.gpu["parts"]["context"], 528 * MIB * knows_context)
                    self.assertEqual("without the context" in self.told, not knows_context)

    def test_a_restless_neighbour_is_not_counted(self):
        for scene in ("streams", "graphs", "modules", "libraries"):
            self.hold(scene, LEAKS[scene][0])
            grown = self.grown
            for settings in ({}, {"CUDASIM_NVML": "host-pids"}):
                with self.subTest(scene, **settings):
                    self.hold(
                        scene, LEAKS[scene][0], NEIGHBOUR_MIB="4000", RESTLESS="1", **settings
                    )
                    self.assert_named(scene, grown)

    def test_another_process_is_blamed_only_when_it_is_one(self):
        for settings in ({}, *self.BLIND):
            for scene in ("arrays", "streams", "mapped"):
                with self.subTest(scene, **settings):
                    self.hold(scene, 10_000, CUDASIM_MEMORY="3G", **settings)
                    self.assertEqual(self.report["last_failure"]["verdict"], "leak", self.told)
            self.hold("arrays", 10_000, NEIGHBOUR_MIB="15800", **settings)
            self.assertEqual(self.report["last_failure"]["verdict"], "another process")
        self.hold("stacks", 1, CUDASIM_STACK="20G")
        self.assertEqual(self.report["last_failure"]["verdict"], "too large")

    def test_no_total_calls_streams_blocks(self):
        self.hold("streams", 10_000, CUDASIM_MEMORY="3G")
        self.assertRegex(self.told, r"(?s)Held: .*Never freed: .{4} GiB in [\d,]+ streams")
        self.assertNotIn("block", self.told)

    def test_what_is_made_for_each_frame_is_soon_no_longer_measured(self):
        counts = self.path.with_name("counts")
        for scene in ("streams", "graphs", "arrays"):
            self.hold(scene, 5000, "mended", CUDASIM_COUNTS=str(counts))
            calls = dict(line.split() for line in counts.read_text().splitlines())
            self.assertLess(int(calls["cuMemGetInfo"]), 2000)

    def test_a_program_that_is_killed_after_its_first_mapping_leaves_a_report(self):
        own = {"LD_PRELOAD": PRELOAD, "CUDAPOOL_REPORT": str(self.path)}
        done = subprocess.run([HOLDER, "killed", "leaking", "1"], env=os.environ | own)
        self.assertEqual(done.returncode, -signal.SIGKILL)
        self.assertEqual(json.loads(self.path.read_text())["gpus"][0]["parts"]["mapped"], 8 * MIB)

    def test_the_report_says_whose_job_it_was(self):
        before = datetime.now(timezone.utc)
        self.hold("arrays", 1, SLURM_JOB_ID="4711", TZ="Asia/Tokyo")
        self.assertEqual(self.report["user"], pwd.getpwuid(os.geteuid()).pw_name)
        self.assertEqual(self.report["job"], "4711")
        started = datetime.strptime(self.report["started"], "%Y-%m-%dT%H:%M:%S%z")
        self.assertLess(abs((started - before).total_seconds()), 60)
        self.hold("arrays", 1, SLURM_JOB_ID="", JOB_ID="7")
        self.assertIsNone(self.report["job"])


if __name__ == "__main__":
    unittest.main()
