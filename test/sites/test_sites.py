"""Call sites, leaks, alerts and the C API, through the library on the simulated GPU."""

import itertools
import json
import shutil
import sys
import unittest
from pathlib import Path

import compressor
from rig import BUILD, CUDAPOOL, MIB, Case, pooled, total

HERE = Path(__file__).parent
PROGRAMS = BUILD / "test/sites"
DOORS = ("shared", "static")
LOADER = """
import _ctypes, ctypes, os, shutil
ctypes.CDLL("libcudart.so.13")
def use(path, function="make_table"):
    module = ctypes.CDLL("./" + path)
    assert module[function]() & 1
    _ctypes.dlclose(module._handle)
def read_symbols():
    ctypes.CDLL(None).cudapool_write_report(b"now.json")
"""


def marked(name, source="scenes.cpp"):
    lines = (HERE / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// site: {name}"))
    return source, number


def places(frames):
    return [(Path(frame["file"]).name, frame["line"]) for frame in frames]


class Compressor(Case):
    def environment(self):
        return self.options(pooled())["env"]

    def test_the_leaking_one_is_warned_and_its_post_mortem_names_each_line(self):
        for door in (*DOORS, "optimised"):
            with self.subTest(door):
                compressor.leaking(PROGRAMS / f"compressor_{door}", self.environment())

    def test_the_mended_one_and_one_that_keeps_a_buffer_are_not_warned(self):
        for door in DOORS:
            with self.subTest(door):
                compressor.sound(PROGRAMS / f"compressor_{door}", self.environment())

    def test_the_leak_check_fails_until_the_leak_is_mended_or_suppressed(self):
        first = f"compressor.cu:{min(compressor.SIZES)}"
        cases = [("leaking", "", 1), ("mended", "", 0), ("leaking", "codec::*_chunk", 0)]
        for mode, patterns, status in (*cases, ("leaking", first, 1)):
            env = pooled("r.json") | {"CUDAPOOL_SUPPRESS": patterns}
            self.call(PROGRAMS / "compressor_shared", mode, "2", env=env)
            self.call(CUDAPOOL, "report", "--fail-on-leak", "1M", "r.json", status=status)
        self.assertEqual(self.saved()["suppressed_bytes"], 128 * MIB)
        self.assertEqual(len(self.saved()["leaks"]), 4)

    def test_stripped_code_shows_its_module_and_offset(self):
        self.call("strip", "-o", "bare", PROGRAMS / "compressor_shared")
        told = self.call("./bare", "leaking", "8", env=pooled("stderr,r.json")).stderr
        frame = self.saved()["leaks"][0]["frames"][0]
        self.assertIn(f"bare+{frame['offset']:#x}", told)
        self.assertIn("Build with -g", told)
        offsets = [hex(frame["offset"]) for frame in self.saved()["leaks"][0]["frames"]]
        lines = self.call("addr2line", "-e", PROGRAMS / "compressor_shared", *offsets).stdout
        self.assertIn(f"compressor.cu:{min(compressor.SIZES)}", lines)


class Scenes(Case):
    def scene(self, *arguments, **settings):
        env = pooled("stderr,r.json") | {f"CUDAPOOL_{k}": v for k, v in settings.items()}
        self.done = self.call(PROGRAMS / "scenes", *arguments, env=env)
        return self.saved()

    def leak_at(self, report, name):
        (leak,) = (leak for leak in report["leaks"] if marked(name) in places(leak["frames"]))
        return leak

    def test_every_kind_of_memory_has_sites_pooled_or_not(self):
        for pools in ("", "none"):
            leaks = self.scene("every_kind", POOLS=pools)["leaks"]
            expected = [marked(name) for name in ("pitched", "async", "pinned", "managed")]
            self.assertEqual([places(leak["frames"])[0] for leak in leaks], expected)

    def test_the_peak_has_its_sites_and_the_standard_library_is_folded(self):
        report = self.scene("vector")
        (site,) = report["peak_sites"]
        self.assertEqual((site["bytes"], report["leaks"]), (8 * MIB, []))
        self.assertEqual(places(site["frames"])[2], marked("vector"))
        self.assertEqual(site["frames"][-1]["function"], "main")
        self.assertIn("Held the most at the peak", self.done.stderr)

    def test_buffers_made_at_the_start_are_told_from_a_leak(self):
        report = self.scene("kept_and_growing")
        self.assertFalse(self.leak_at(report, "kept")["growing"])
        self.assertTrue(self.leak_at(report, "growing")["growing"])

    def test_a_block_dropped_by_a_reset_was_never_freed(self):
        leak = self.leak_at(self.scene("reset"), "dropped")
        self.assertEqual((leak["bytes"], leak["dropped_bytes"]), (5 * MIB, 5 * MIB))

    def test_libraries_keep_their_lines_after_they_are_unloaded(self):
        for name in ("first.so", "second.so"):
            shutil.copy(PROGRAMS / "libplugin.so", self.folder / name)
        (leak,) = self.scene("unloaded", "./first.so", "./second.so")["leaks"]
        self.assertEqual(self.done.stdout.split(), ["unloaded"] * 2)
        self.assertEqual(places(leak["frames"])[0], marked("plugin", "plugin.cpp"))
        report = self.scene("unloaded", "./first.so", "./second.so", SUPPRESS="first.so")
        self.assertEqual(Path(report["leaks"][0]["frames"][0]["module"]).name, "second.so")

    def loader(self, script):
        """Runs `script`, in which `use` loads a module, has it allocate, and unloads it."""
        shutil.copy(PROGRAMS / "libplugin.so", self.folder / "plugin.so")
        env = pooled("r.json") | {"CUDAPOOL_STACKS": "all"}
        return self.call(sys.executable, "-S", "-c", LOADER + script, env=env).stdout

    def test_the_symbols_of_many_modules_do_not_use_up_the_mappings(self):
        script = """
for batch in range(2):
    for number in range(200):
        use(shutil.copy("plugin.so", f"{batch}-{number}.so"))
    read_symbols()
    print(len(open("/proc/self/maps").readlines()))
"""
        before, after = map(int, self.loader(script).split())
        self.assertLess(after - before, 100)
        innermost = {places(leak["frames"])[0] for leak in self.saved()["leaks"]}
        self.assertEqual(innermost, {marked("plugin", "plugin.cpp")})

    def test_a_module_may_be_cut_short_after_it_is_unloaded(self):
        script = """
use("plugin.so")
read_symbols()
use("plugin.so", "make_index")
os.truncate("plugin.so", 0)
read_symbols()
"""
        self.loader(script)
        innermost = {places(leak["frames"])[0] for leak in self.saved()["leaks"]}
        self.assertEqual(innermost, {marked(name, "plugin.cpp") for name in ("plugin", "index")})

    def test_a_frameworks_cache_is_labelled_with_the_setting_that_turns_it_off(self):
        shutil.copy(PROGRAMS / "libplugin.so", self.folder / "libc10_cuda.so")
        (leak,) = self.scene("unloaded", "./libc10_cuda.so")["leaks"]
        self.assertEqual(leak["framework"], "PyTorch")
        self.assertIn("held by PyTorch's own cache", self.done.stderr)
        self.assertIn("PYTORCH_NO_CUDA_MEMORY_CACHING=1", self.done.stderr)

    def test_a_vendors_library_is_one_line_with_its_entry_point_and_its_caller(self):
        stripped = ("libcublas.so.13", "libcudnn_ops.so.9", "libunheard_of.so")
        for name in stripped:
            self.call("strip", "-o", name, PROGRAMS / "libvendor.so")
        shutil.copy(PROGRAMS / "libvendor.so", self.folder / "libnccl.so.2")
        line = "{}:{}".format(*marked("vendor"))
        for name, depth in itertools.product((*stripped, "libnccl.so.2"), ("3", "20", "500")):
            with self.subTest(name=name, depth=depth):
                report = self.scene("vendors", f"./{name}", depth, STACKS="all")
                (leak,) = report["leaks"]
                self.assertEqual((leak["bytes"], report["advice"]), (120 * MIB, []))
                self.assertIn(f"vendor_create ({name}) < vendors ({line})", self.done.stderr)

    def test_the_caller_of_a_library_that_has_names_and_no_lines_is_shown(self):
        self.call("strip", "--strip-debug", "-o", "libown.so", PROGRAMS / "libvendor.so")
        report = self.scene("vendors", "./libown.so", "100", STACKS="all")
        self.assertIn(marked("vendor"), places(report["leaks"][0]["frames"]))
        self.assertIn("< ... < vendors ({}:{})".format(*marked("vendor")), self.done.stderr)

    def test_a_hostile_file_name_harms_neither_json_nor_terminal(self):
        name = './a"\x1b[2J\udcff.so'
        self.call("strip", "-o", name, PROGRAMS / "libplugin.so")
        self.assertEqual(len(self.scene("unloaded", name)["leaks"]), 1)
        self.assert_harmless(self.done.stderr)

    def test_bad_frees_are_told_once_each_with_their_sites(self):
        double, middle, wrong = self.scene("bad_frees")["bad_frees"]
        self.assertEqual((places(double["frames"])[0], double["count"]), (marked("double"), 3))
        self.assertEqual(places(middle["frames"])[0], marked("middle"))
        self.assertIn(marked("victim"), places(middle["allocated_at"]))
        self.assertIn("for pinned memory", wrong["problem"])
        self.assertEqual(self.done.stderr.count("cudapool: bad free"), 3)

    def test_a_program_that_probes_gets_one_post_mortem(self):
        self.assertEqual(total(self.scene("probing"), "failures"), 100)
        self.assertEqual(self.done.stderr.count("Verdict: too large"), 1)

    def test_stranded_memory_is_blamed_on_fragmentation(self):
        failure = self.scene("stranding", LIMIT="64M")["last_failure"]
        self.assertEqual(failure["verdict"], "fragmentation")
        self.assertEqual(failure["stranded_bytes"], 32 * MIB)

    def test_the_programs_own_arrays_are_not_blamed_on_another_process(self):
        failure = self.scene("crowded")["last_failure"]
        self.assertEqual((failure["verdict"], failure["others_bytes"]), ("too large", 0))
        self.assertEqual(failure["sites"][0]["kind"], "array")

    def test_a_post_mortem_accounts_for_blocks_with_no_site(self):
        (site,) = self.scene("stranding", LIMIT="64M", STACKS="off")["last_failure"]["sites"]
        self.assertEqual((site["bytes"], site["frames"]), (32 * MIB, []))

    def test_with_no_stacks_the_clock_still_warns(self):
        # A stall of the machine makes the pace unsteady, so it may take another try.
        tries = (self.scene("creeping", LIMIT="64M", STACKS="off") for _ in range(4))
        self.assertTrue(any(report["warnings"] for report in tries))
        self.assertRegex(self.done.stderr, "warning: .* by .* MiB/s, and will be full in about")

    def test_with_reports_off_nothing_is_said(self):
        for name in ("probing", "bad_frees"):
            self.assertEqual(self.call(PROGRAMS / "scenes", name, env=pooled("off")).stderr, "")

    def test_a_rare_leak_in_a_hot_loop_is_found_by_its_size(self):
        self.assertGreater(self.leak_at(self.scene("needle"), "needle")["blocks"], 3)

    def test_the_setting_decides_what_share_has_a_site(self):
        reports = {mode: self.scene("many_blocks", STACKS=mode) for mode in ("off", "auto", "all")}
        off, auto, every = (report["share_with_site"] for report in reports.values())
        self.assertTrue(0 == off < auto < every == 1, (off, auto, every))
        for report in reports.values():
            self.assertEqual(sum(leak["bytes"] for leak in report["leaks"]), 20_000 * 512)

    def test_threads_share_a_site(self):
        self.assertEqual(self.leak_at(self.scene("threads", STACKS="all"), "thread")["blocks"], 4)


class Linked(Case):
    def test_linking_serves_a_program_on_either_runtime(self):
        for door in DOORS:
            done = self.call(PROGRAMS / f"linked_{door}")
            self.assertEqual(done.stdout, "100 allocations, 1 from the driver\n")

    def test_the_page_shows_the_program_that_is_tested(self):
        example = (HERE / "linked.c").read_text().split("\n", 1)[1]
        self.assertIn(example, (HERE / "../../docs/reference/c-api.md").read_text())

    def test_the_api_works_from_ctypes(self):
        done = self.call(sys.executable, HERE / "from_python.py", env=pooled("r.json"))
        seen = json.loads(done.stdout)
        self.assertEqual(set(seen["unused"].values()), {0})
        used = [seen["used"][f"{key}_bytes"] // MIB for key in ("live", "peak_live", "reserved")]
        self.assertEqual((seen["reserve"], used), (0, [4, 44, 64]))
        self.assertRegex(done.stderr, r"GPU 0 device: 4.00 MiB live.*\n  [.░]+[+▓]?[#█]")
        self.assertEqual(seen["reset"]["peak_live_bytes"], 4 * MIB)
        self.assertEqual(seen["written"], [0, 0, 0])
        self.assertEqual(total(self.saved("now.json"), "live_bytes"), 4 * MIB)
        self.assertIn("Not yet freed: 4.00 MiB", (self.folder / "now.txt").read_text())
        self.assertEqual(seen["trimmed"]["reserved_bytes"], 0)
        self.assertEqual(seen["older"], [2, 7])
        self.assertEqual(seen["refused"], [1, 2, 1, 1, 1, 6])
        self.assertIn("missing/r.json: No such file or directory", done.stderr)
        self.assertEqual(seen["texts"], ["out of memory", "unknown status"])


if __name__ == "__main__":
    unittest.main()
