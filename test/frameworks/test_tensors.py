"""PyTorch's tensors, from its real allocator if REAL_CACHE names that, or else from a stand-in."""

import json
import os
import re
import shutil
import signal
import sys
import unittest
from functools import partial
from pathlib import Path

from rig import BUILD, CUDAPOOL, MIB, Case, lines_in, marked_line, pooled

HERE = Path(__file__).resolve().parent
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
ALLOCATORS = {
    "default": {},
    "expandable": EXPANDABLE,
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "uncached": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
}
REAL_CACHE = os.environ.get("REAL_CACHE")
LIMIT = {"CUDAPOOL_LIMIT": "1G"}

marked = partial(marked_line, HERE / "train.py")
lines_of = partial(lines_in, HERE / "train.py")


class Training(Case):
    def settings(self):
        env = pooled("stderr,r.json")
        env |= {"BUILD_ROOT": str(BUILD), "PYTHONPATH": str(HERE / "site-packages")}
        if REAL_CACHE:
            # PyTorch would ask a real NVML about the simulated card, so an empty file hides it.
            (self.folder / "libnvidia-ml.so.1").touch()
            libraries = f"{BUILD}/test/sim:{self.folder}"
            env |= {"REAL_CACHE": REAL_CACHE, "LD_LIBRARY_PATH": libraries}
        return env

    def train(self, *scene, status=0, **settings):
        env = self.settings() | settings
        self.done = self.call(
            sys.executable, "-B", HERE / "train.py", *scene, env=env, status=status
        )
        self.report = self.saved()
        self.growing = [leak for leak in self.report["leaks"] if leak["growing"]]
        return json.loads(self.done.stdout or "null")

    def check(self, flag, status):
        self.call(CUDAPOOL, "report", flag, "1M", "r.json", status=status)

    def assert_leak_is_named(self):
        (leak,) = self.growing
        self.assertEqual((leak["kind"], leak["bytes"], leak["blocks"]), ("tensor", 600 * MIB, 100))
        self.assertEqual(lines_of(leak)[:2], [marked("leak"), marked("caller")])
        self.check("--fail-on-growth", 1)


class Figures(Training):
    def test_a_healthy_job_has_pytorchs_own_peak_and_no_growing_site(self):
        peak = self.train("healthy")["peak"]
        for name, settings in ALLOCATORS.items():
            with self.subTest(name):
                self.train("healthy", **settings)
                (tensors,) = self.report["frameworks"]
                self.assertEqual((tensors["name"], tensors["allocations"]), ("pytorch", 1420))
                rounding = 0 if name in ("default", "expandable") else 512
                self.assertAlmostEqual(tensors["peak_live_bytes"], peak, delta=rounding)
                self.assertGreaterEqual(tensors["peak_reserved_bytes"], tensors["peak_live_bytes"])
                self.assertEqual((self.growing, self.report["warnings"]), ([], []))
                self.check("--fail-on-growth", 0)

    def test_what_the_program_kept_counts_and_the_idle_cache_does_not(self):
        for name, settings in ALLOCATORS.items():
            with self.subTest(name):
                self.train("healthy", **settings)
                (kept,) = self.report["leaks"]
                self.assertEqual((kept["bytes"], lines_of(kept)[0]), (40 * MIB, marked("model")))
                self.assertEqual(self.report["leaked_bytes"], 40 * MIB)
                self.assertEqual(self.report["frameworks"][0]["live_bytes"], 40 * MIB)

    def test_the_peak_has_its_lines_and_the_backward_pass_says_so(self):
        self.train("healthy")
        sites = {lines_of(site)[0]: site for site in self.report["peak_sites"][:3]}
        self.assertEqual(sites[marked("activations")]["bytes"], 20 * MIB)
        gradient = sites[marked("backward")]
        self.assertEqual(
            (gradient["bytes"], gradient["frames"][0]["function"]), (30 * MIB, "backward pass")
        )
        self.assertRegex(self.done.stderr, r"90.0 MiB  tensors .* MiB  idle in PyTorch")

    def test_a_healthy_job_is_called_so_and_its_weights_are_no_leak(self):
        self.train("healthy")
        self.assertIn("Healthy: ", self.done.stderr)
        self.assertNotIn("Never freed", self.done.stderr)

    @unittest.skipUnless(REAL_CACHE, "only PyTorch itself can say how it reads its variables")
    def test_the_variables_are_read_as_pytorch_reads_them(self):
        switch, backend = "PYTORCH_NO_CUDA_MEMORY_CACHING", "backend:cudaMallocAsync"
        for settings in (
            *({switch: value} for value in ("true", "", "0", "2")),
            {"PYTORCH_ALLOC_CONF": backend},
            {"PYTORCH_ALLOC_CONF": backend} | EXPANDABLE,
            {"PYTORCH_ALLOC_CONF": "backend:native", "PYTORCH_CUDA_ALLOC_CONF": backend},
        ):
            with self.subTest(settings):
                self.train("healthy", **settings)
                (tensors,) = self.report["frameworks"]
                self.assertEqual((tensors["allocations"], tensors["live_bytes"]), (1420, 40 * MIB))

    def test_top_shows_what_is_live_now_and_the_age_of_that(self):
        server = self.start(sys.executable, "-B", HERE / "train.py", "serving", env=self.settings())
        top = partial(self.call, CUDAPOOL, "top", str(server.pid))
        parts = "Now on.*\n +600 MiB  idle in PyTorch +40.0 MiB  tensors"
        self.until(lambda: re.search(parts, top().stdout))
        self.assertIn("Age of these figures", top().stdout)

    def test_a_cpp_program_gets_its_file_and_line(self):
        env = pooled("r.json") | {"CUDAPOOL_STACKS": "all"}
        self.call(BUILD / "test/frameworks/from_cpp", env=env)
        (leak,) = self.saved()["leaks"]
        self.assertEqual((leak["kind"], lines_in(HERE / "from_cpp.cpp", leak)), ("tensor", [10]))

    def test_pytorchs_profiler_still_hears_of_everything(self):
        heard = self.train("too_large", status=1, **LIMIT)
        self.assertEqual((heard["reports"], heard["failures"]), (21, 1))

    def test_frameworks_off_leaves_the_tensors_out(self):
        self.assertGreater(self.train("healthy", CUDAPOOL_FRAMEWORKS="off")["reports"], 1000)
        self.assertEqual(self.report["frameworks"], [])
        self.assertIn("held by PyTorch's own cache", self.done.stderr)


class Growth(Training):
    def test_a_list_that_pythons_shutdown_frees_was_never_freed(self):
        for name, settings in ALLOCATORS.items():
            with self.subTest(name):
                self.train("leaking", **settings)
                self.assert_leak_is_named()
                self.assertEqual(self.report["leaked_bytes"], 640 * MIB)
                self.assertRegex(
                    self.done.stderr,
                    r"Kept growing: 600 MiB in 100 tensors.*\n.*validate \(train.py:",
                )

    def test_a_list_that_is_dropped_at_the_end_still_grew(self):
        self.train("dropped")
        self.assert_leak_is_named()
        self.assertEqual(self.report["leaked_bytes"], 40 * MIB)

    def test_results_that_are_gathered_at_the_end_and_dropped_did_not(self):
        self.train("evaluated")
        self.check("--fail-on-growth", 0)

    def test_a_killed_job_leaves_its_line(self):
        self.train("killed", status=-signal.SIGKILL)
        self.assert_leak_is_named()

    def test_a_leak_is_warned_of_before_it_fails(self):
        for name, settings in ALLOCATORS.items():
            with self.subTest(name):
                self.train("endless", status=1, **LIMIT, **settings)
                self.assertRegex(
                    self.done.stderr, r"(?s)warning: memory[^\n]*\n[^\n]*validate \(.*out of memory"
                )
                self.assertEqual(self.done.stderr.count("cudapool: out of memory"), 1)
                failure = self.report["last_failure"]
                self.assertEqual(failure["verdict"], "leak")
                self.assertEqual(lines_of(failure["sites"][0])[0], marked("leak"))
                self.assertLessEqual(failure["live_bytes"], 1024 * MIB)

    def test_a_cache_that_cannot_be_seen_into_is_named_by_the_line_at_which_it_grows(self):
        (self.folder / "cupy_backends").mkdir()
        library = shutil.copy(BUILD / "test/sites/libplugin.so", self.folder / "cupy_backends")
        self.train("through_cupy", library)
        (leak,) = self.growing
        self.assertEqual((leak["framework"], leak["blocks"]), ("CuPy", 100))
        self.assertEqual(lines_of(leak)[0], marked("cupy"))
        self.assertEqual(self.report["leaked_bytes"], 40 * MIB + leak["bytes"])

    def test_cupy_with_its_pool_off_has_a_row_for_each_line(self):
        (self.folder / "cupy_backends").mkdir()
        library = shutil.copy(BUILD / "test/sites/libplugin.so", self.folder / "cupy_backends")
        self.train("cupy_with_no_pool", library)
        rows = {lines_of(leak)[0]: leak["framework"] for leak in self.report["leaks"]}
        self.assertEqual(rows, dict.fromkeys(map(marked, ("model", "grid", "mask")), ""))

    def test_a_global_that_its_destructor_frees_is_a_leak_only_if_it_grew(self):
        for buffers, status in (("2", 0), ("100", 1)):
            self.train("own_buffers", buffers)
            self.check("--fail-on-leak", status)


class Verdicts(Training):
    def test_a_failure_that_pytorch_survives_has_no_post_mortem(self):
        for settings in ({}, EXPANDABLE):
            self.assertEqual(self.train("recovering", **LIMIT, **settings)["failures"], 2)
            self.assertIsNone(self.report["last_failure"])
            self.assertNotRegex(self.done.stderr, "[Oo]ut of memory|Failed")

    def test_one_that_reaches_the_program_has_one_even_if_that_goes_on(self):
        self.train("caught", **LIMIT)
        self.assertEqual(self.report["last_failure"]["verdict"], "too large")
        self.assertIn("out of memory: a tensor of 600 MiB", self.done.stderr)

    def test_a_model_that_does_not_fit_is_no_leak(self):
        self.train("large_model", status=1, **LIMIT)
        self.assertEqual(
            (self.report["last_failure"]["verdict"], self.report["warnings"]), ("too large", [])
        )

    def test_a_fragmented_job_finishes_when_the_advice_is_followed(self):
        self.train("ragged", status=1, **LIMIT)
        failure = self.report["last_failure"]
        self.assertEqual(
            (failure["verdict"], lines_of(failure)[0]), ("fragmentation", marked("ragged"))
        )
        advised = dict(re.findall(r"([A-Z_]+)=(\S+):\s", " ".join(self.report["advice"])))
        self.train("ragged", **LIMIT, **advised)

    @unittest.skipUnless(REAL_CACHE, "the stand-in doesn't pack tensors as PyTorch does")
    def test_expandable_segments_are_not_advised_where_they_fail_too(self):
        self.train("scattered", status=1, **LIMIT, **EXPANDABLE)
        self.train("scattered", status=1, **LIMIT)
        self.assertEqual(self.report["last_failure"]["verdict"], "fragmentation")
        self.assertNotIn("expandable_segments:True", self.done.stderr)

    def test_jaxs_one_block_is_named_as_its_preallocation(self):
        library = shutil.copy(BUILD / "test/sites/libplugin.so", self.folder / "xla_cuda_plugin.so")
        scenes = BUILD / "test/sites/scenes"
        told = self.call(scenes, "unloaded", library, env=pooled()).stderr
        self.assertIn("JAX's preallocation", told)
        advised = dict(re.findall(r"whatever it needs; ([A-Z_]+)=(\w+)", told))
        told = self.call(scenes, "unloaded", library, env=pooled() | advised).stderr
        self.assertNotIn("preallocation", told)


if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        print("Python frames need Python 3.10")
        sys.exit(77)
    unittest.main()
