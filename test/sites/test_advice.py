"""Each piece of advice is read from what the library says, followed, and seen to work.

The frameworks' switches are followed on a real GPU, in test/gpu.
"""

import re
import shutil
import unittest

from rig import BUILD, LIBRARY, MIB, Case, pooled, total

PROGRAMS = BUILD / "test/sites"
ROUNDS = 120


def settings_in(text):
    return dict(re.findall(r"\b([A-Z_]{8,})=([\w,]*\w)", text))


class Advised(Case):
    def scene(self, *arguments, program=PROGRAMS / "scenes", **settings):
        slow = {"LD_PRELOAD": f"{LIBRARY}:{PROGRAMS / 'libslow_driver.so'}"}
        env = pooled("stderr,r.json") | slow | {"CUDASIM_COUNTS": "counts"} | settings
        self.done = self.call(program, *arguments, env=env)
        self.advice = " ".join(self.saved()["advice"])
        return self.saved()

    def followed(self, variable, *arguments, **settings):
        before = self.scene(*arguments, **settings)
        self.assertIn(variable, self.advice)
        after = self.scene(*arguments, **settings | settings_in(self.advice))
        self.assertNotIn(variable, self.done.stderr)
        return before, after

    def assert_driver_is_spared(self, before, after):
        self.assertGreater(total(before, "driver_allocations"), ROUNDS / 2)
        self.assertEqual((total(after, "driver_allocations"), total(after, "failures")), (1, 0))


class Settings(Advised):
    def assert_spares_the_driver(self, kind, settings, remedy):
        before = self.scene("cycling", kind, **settings)
        self.assertEqual(self.advice, "")
        self.assert_driver_is_spared(before, self.scene("cycling", kind, **settings | remedy))

    def test_a_reserve_spares_the_driver(self):
        for kind in ("device", "async"):
            with self.subTest(kind):
                remedy = {"CUDAPOOL_SIZE": "128M"}
                self.assert_spares_the_driver(kind, {"CUDAPOOL_CACHE": "0"}, remedy)

    def test_a_reserve_of_nothing_is_silent(self):
        for size in ("0%", "0.001%", "free-100G"):
            self.scene("every_kind", CUDAPOOL_SIZE=size)
            self.assertNotIn("CUDAPOOL_SIZE", self.done.stderr)

    def test_pages_hold_less(self):
        before, after = self.followed("CUDAPOOL_BACKING", "widening")
        live = total(before, "peak_live_bytes")
        self.assertGreater(total(before, "peak_reserved_bytes"), 1.33 * live)
        self.assertLess(total(after, "peak_reserved_bytes"), 1.1 * live)

    def test_no_pages_are_advised_to_a_program_that_exports(self):
        self.scene("widening", "exporting")
        self.assertNotIn("CUDAPOOL_BACKING", self.advice)

    def test_an_ipc_handle_of_pages_is_refused_with_the_setting_named(self):
        self.scene("exporting", CUDAPOOL_BACKING="pages")
        self.assertEqual(self.done.stdout, "refused\n")
        self.assertRegex(self.done.stderr, "cudaIpcGetMemHandle failed.*CUDAPOOL_BACKING=pages")

    def test_a_larger_pinned_cache_spares_the_driver(self):
        name = "CUDAPOOL_PINNED_CACHE"
        self.assert_spares_the_driver("pinned", {name: "1M"}, {name: "128M"})

    def test_the_saving_is_priced_by_the_one_call_that_was_timed(self):
        for kind in ("device", "pinned"):
            bare = self.scene("cycling", kind, CUDAPOOL_POOLS="none")
            self.assertEqual(bare["estimated_avoided_seconds"], 0)
            with_pool = self.scene("cycling", kind)
            self.assert_driver_is_spared(bare, with_pool)
            one_call = total(with_pool, "driver_seconds")
            self.assertAlmostEqual(
                with_pool["estimated_avoided_seconds"] / one_call, ROUNDS - 1, delta=1
            )

    def waits(self):
        counts = (self.folder / "counts").read_text()
        return sum(map(int, re.findall(r"cuCtxSynchronize\w* (\d+)", counts)))

    def test_fences_end_the_waits(self):
        self.scene("waiting", "host works")
        self.assertGreaterEqual(self.waits(), ROUNDS)
        self.scene("waiting", "host works", CUDAPOOL_FREE="fence")
        self.assertEqual(self.waits(), 0)

    def test_a_program_that_the_pool_did_not_help_is_sent_to_compare(self):
        before = self.scene("cycling", "managed")
        self.assertRegex(self.done.stderr, "saved no time, though .* Run cudapool compare --try")
        self.assert_driver_is_spared(before, self.scene("cycling", "managed", CUDAPOOL_POOLS="all"))
        self.assertIn("The pool saved about", self.done.stderr)

    def test_a_program_that_seldom_allocates_is_told_so(self):
        self.scene("waiting", "host works", "no frees")
        self.assertIn("spends too little time allocating", self.done.stderr)

    def test_frees_wait_on_a_driver_that_has_no_fence(self):
        self.scene("waiting", "host works", CUDAPOOL_FREE="fence", CUDASIM_DRIVER_VERSION="12020")
        self.assertGreaterEqual(self.waits(), ROUNDS)

    def test_all_stacks_give_every_leak_a_site(self):
        before, after = self.followed("CUDAPOOL_STACKS", "many_blocks", CUDAPOOL_STACKS="off")
        self.assertEqual((before["share_with_site"], after["share_with_site"]), (0, 1))

    def test_either_remedy_gives_a_block_far_into_the_reserve_its_ipc_handle(self):
        self.scene("exporting", CUDAPOOL_SIZE="6G")
        self.assertEqual(self.done.stdout, "refused\n")
        (told,) = (line for line in self.done.stderr.splitlines() if "IpcGetMemHandle" in line)
        under = int(re.search(r"CUDAPOOL_SIZE under (\d+)G", told)[1]) * 1024 - 2
        for remedy in (settings_in(told), {"CUDAPOOL_SIZE": f"{under}M"}):
            self.scene("exporting", **{"CUDAPOOL_SIZE": "6G"} | remedy)
            self.assertEqual(self.done.stdout, "exported\n")


class Program(Advised):
    def test_long_lived_blocks_first_make_the_request_fit(self):
        self.assertEqual(total(self.scene("stranding", CUDAPOOL_LIMIT="64M"), "failures"), 1)
        self.assertIn("Allocate long-lived blocks first", self.advice)
        after = self.scene("long_lived_first", CUDAPOOL_LIMIT="64M")
        self.assertEqual((total(after, "failures"), total(after, "live_bytes")), (0, 40 * MIB))

    def test_building_with_g_gives_the_line(self):
        self.call("strip", "--strip-debug", "-o", "lineless", PROGRAMS / "scenes")
        library = str(shutil.copy(PROGRAMS / "libvendor.so", self.folder / "libcublas.so.13"))
        self.scene("vendors", library, "3", program="./lineless")
        self.assertIn("Build with -g", self.advice)
        self.scene("vendors", library, "3")
        self.assertRegex(self.done.stderr, r"scenes\.cpp:\d+\), growing")
        self.assertEqual(self.advice, "")

    def test_pytorchs_switch_is_not_given_where_it_would_fail_or_do_nothing(self):
        library = str(shutil.copy(PROGRAMS / "libplugin.so", self.folder / "libc10_cuda.so"))
        self.scene("unloaded", library)
        self.assertEqual(settings_in(self.advice), {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
        (leak,) = self.scene("capturing", library)["leaks"]
        self.assertEqual((leak["framework"], self.advice), ("PyTorch", ""))
        self.scene("unloaded", library, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
        self.assertEqual(self.advice, "")

    def test_jax_is_sent_to_the_allocator_that_reaches_the_pool(self):
        library = str(shutil.copy(PROGRAMS / "libplugin.so", self.folder / "xla_cuda_plugin.so"))
        self.scene("unloaded", library)
        switch = settings_in(self.advice)
        self.assertEqual(switch["XLA_PYTHON_CLIENT_ALLOCATOR"], "cuda_async")
        self.assertEqual(self.scene("unloaded", library, **switch)["leaks"][0]["framework"], "")


if __name__ == "__main__":
    unittest.main()
