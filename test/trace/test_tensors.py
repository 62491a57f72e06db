"""Traces with tensors and the other kinds: their replay, tune, the page's data and the exports."""

import json
import pickle
import random
import re
import shutil
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path

from rig import (
    BUILD,
    CUDAPOOL,
    EXPANDABLE,
    KINDS,
    MIB,
    NO_CACHE,
    PATIENCE,
    Case,
    on_a_lifelike_card,
)

EVERY_KIND = ("weights=64", "plain=6", "arrays=3", "mapped=8", "train=40", "streams=300")
CACHES = ({}, EXPANDABLE, NO_CACHE)


class Recorded(Case):
    def record(self, *steps, status=0, **variables):
        (self.folder / "t").unlink(missing_ok=True)
        env = on_a_lifelike_card(CUDAPOOL_TRACE="t", **variables)
        self.call(*KINDS, *steps, env=env, status=status)
        return self.saved()


def without_rates(leaks):
    return [leak | {"bytes_per_second": 0} for leak in leaks]


class Replay(Recorded):
    maxDiff = None

    def test_a_replay_gives_the_parts_the_leaks_and_the_tensors_of_its_run(self):
        for cache in CACHES:
            live = self.record(*EVERY_KIND, **cache)
            replayed = self.json_of("replay", "t")
            for key in ("gpus", "frameworks", "leaked_bytes", "cached_bytes", "user", "started"):
                self.assertEqual(replayed[key], live[key], key)
            self.assertEqual(without_rates(replayed["leaks"]), without_rates(live["leaks"]))
            # The sites are noted when the card's peak has risen by this, whichever reading sees it.
            step = live["gpus"][0]["peak_held_bytes"] / 256
            self.assertEqual(len(replayed["peak_sites"]), len(live["peak_sites"]))
            for one, other in zip(replayed["peak_sites"], live["peak_sites"]):
                self.assertEqual(one["frames"], other["frames"])
                self.assertAlmostEqual(one["bytes"], other["bytes"], delta=step)
            self.assertEqual(len({leak["kind"] for leak in live["leaks"]}), 5)

    def test_so_it_does_after_the_ring_has_wrapped(self):
        steps = ("weights=64", "arrays=3", "mapped=8", "streams=9", "churn=150000", "train=40")
        live = self.record(*steps, CUDAPOOL_TRACE_LIMIT="1M")
        replayed = self.json_of("replay", "t")
        self.assertTrue(replayed["partial"])
        for key in ("parts", "parts_now", "process_bytes"):
            self.assertEqual(replayed["gpus"][0][key], live["gpus"][0][key], key)
        for key in ("live_bytes", "peak_live_bytes", "reserved_bytes"):
            self.assertEqual(replayed["frameworks"][0][key], live["frameworks"][0][key], key)
        self.assertEqual(without_rates(replayed["leaks"]), without_rates(live["leaks"]))
        self.assertEqual(self.json_of("tune", "t")["pytorch_cache"], "default")

    def test_jax_s_block_is_its_preallocation_unless_that_was_off(self):
        shutil.copy(BUILD / "test/cli/libc10_cuda.so", self.folder / "xla_cuda_plugin.so")
        program = "import ctypes; ctypes.CDLL('./xla_cuda_plugin.so').make_tensor(64 << 20)"
        for setting in ("true", "false"):
            (self.folder / "t").unlink(missing_ok=True)
            env = on_a_lifelike_card(CUDAPOOL_TRACE="t", XLA_PYTHON_CLIENT_PREALLOCATE=setting)
            self.call(sys.executable, "-c", program, env=env | NO_CACHE)
            (leak,) = self.json_of("replay", "t")["leaks"]
            self.assertEqual((leak["framework"], leak["preallocation"]), ("JAX", setting == "true"))
            self.assertEqual([leak], self.saved()["leaks"])

    def test_a_failure_of_pytorch_has_the_same_post_mortem(self):
        live = self.record("train=100", CUDAPOOL_LIMIT="200M", status=91)["last_failure"]
        replayed = self.json_of("replay", "t")["last_failure"]
        self.assertEqual((live["kind"], live["verdict"]), ("tensor", "leak"))
        for key in ("kind", "verdict", "request_bytes", "live_bytes", "idle_bytes", "frames"):
            self.assertEqual(replayed[key], live[key], key)

    def test_on_a_smaller_card_it_fails_where_the_program_does(self):
        for cache in CACHES:
            live = self.record("train=60", CUDAPOOL_LIMIT="200M", status=91, **cache)
            self.record("train=60", **cache)
            done = self.call(CUDAPOOL, "replay", "t", "--limit=200M", "--json")
            self.assertIn("that the program had would fail", done.stderr)
            replayed = json.loads(done.stdout)
            self.assertEqual(replayed["last_failure"]["verdict"], "leak", cache)
            (tensors,) = replayed["frameworks"]
            self.assertLessEqual(tensors["peak_reserved_bytes"], 200 * MIB)
            self.assertLessEqual(tensors["peak_live_bytes"], tensors["peak_reserved_bytes"])
            self.assertGreaterEqual(
                tensors["peak_live_bytes"], live["frameworks"][0]["peak_live_bytes"]
            )

    def test_a_damaged_trace_is_shown_or_refused_by_every_command(self):
        sample = Path(__file__).with_name("format_2.trace").read_bytes()
        choice = random.Random(1)
        commands = (
            ("report", "t", "--html=page.html"),
            ("export", "t", "--to=torch", "-o", "out.pickle", "--limit=64M"),
            ("export", "t", "--to=perfetto", "-o", "out.json"),
            ("tune", "t"),
        )
        statuses = Counter()
        for _ in range(40):
            damaged = bytearray(sample)
            damaged[choice.randrange(24, len(sample))] = choice.randrange(choice.choice((28, 256)))
            (self.folder / "t").write_bytes(damaged)
            for command in commands:
                done = subprocess.run(
                    (CUDAPOOL, *command), capture_output=True, timeout=PATIENCE, **self.options({})
                )
                statuses[done.returncode] += 1
                self.assertRegex(done.stderr, "^cudapool: t: " if done.returncode else "^")
        self.assertEqual(set(statuses), {0, 1})


class Tune(Recorded):
    def assert_smallest(self, steps, size, **cache):
        self.record(*steps, CUDAPOOL_LIMIT=str(size), **cache)
        self.record(*steps, CUDAPOOL_LIMIT=str(size - 2 * MIB), status=91, **cache)

    def test_the_smallest_card_is_for_the_tensors_and_not_for_the_cache(self):
        steps = ("arrays=2", "plain=6", "weights=30", "ragged=12")
        live = self.record(*steps)["frameworks"][0]
        tuning, text = self.json_of("tune", "t"), self.call(CUDAPOOL, "tune", "t").stdout
        self.assertEqual(tuning["peak_tensor_bytes"], live["peak_live_bytes"])
        self.assertEqual(tuning["peak_live_bytes"], live["peak_live_bytes"] + 14 * MIB)
        self.assertLess(tuning["smallest_limit_bytes"], live["peak_reserved_bytes"] / 3)
        self.assertEqual(tuning["environment"], {})
        self.assertIn("in PyTorch's default cache", text)
        self.assertIn("With PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True: ", text)
        self.assertEqual(self.call(CUDAPOOL, "replay", "t", "--limit=160M").stderr, "")
        self.assert_smallest(steps, tuning["smallest_limit_bytes"])
        self.assert_smallest(steps, tuning["expandable_smallest_limit_bytes"], **EXPANDABLE)

    def test_the_figure_is_for_the_cache_that_the_run_had(self):
        steps = ("weights=30", "ragged=12")
        for name, cache in (("expandable", EXPANDABLE), ("none", NO_CACHE)):
            self.record(*steps, **cache)
            tuning = self.json_of("tune", "t")
            self.assertEqual(tuning["pytorch_cache"], name)
            self.assert_smallest(steps, tuning["smallest_limit_bytes"], **cache)

    def test_only_a_failure_that_pytorch_did_not_survive_is_running_out(self):
        live = self.record("ragged=12", CUDAPOOL_LIMIT="128M")
        self.assertGreater(live["pools"][0]["failures"], 0)
        tuning = self.json_of("tune", "t")
        self.assertEqual((tuning["coverage"], tuning["recorded_failures"]), ("whole", 0))
        self.record("ragged=40", CUDAPOOL_LIMIT="128M", status=91)
        tuning = self.json_of("tune", "t")
        self.assertEqual((tuning["coverage"], tuning["recorded_failures"]), ("ran out", 1))

    def test_mapped_memory_and_arrays_count_and_streams_do_not(self):
        self.record("mapped=100", "arrays=5", "streams=20")
        tuning = self.json_of("tune", "t")
        self.assertEqual((tuning["smallest_limit_bytes"], tuning["environment"]), (120 * MIB, {}))
        self.assertIn("nothing to set", self.call(CUDAPOOL, "tune", "t").stdout)


class Views(Recorded):
    def test_the_page_counts_each_byte_once(self):
        for cache in CACHES:
            live = self.record(*EVERY_KIND, **cache)
            self.call(CUDAPOOL, "report", "t", "--html=page.html")
            page = (self.folder / "page.html").read_text(encoding="utf-8")
            (space,) = json.loads(re.search('id="data">([^<]*)', page)[1])["history"]["spaces"]
            self.assertEqual(by_kind(space["leaks"]), by_kind(live["leaks"]))
            self.assertEqual(by_kind(space["at_peak"])["device"], 6 * MIB)
            peak = live["frameworks"][0]["peak_live_bytes"]
            self.assertEqual(max(row[2] for row in space["series"]), peak + 26 * MIB)
            most = max(sum(row[1:]) for row in space["parts"]["rows"])
            self.assertEqual(most, live["gpus"][0]["peak_process_bytes"])

    def test_a_snapshot_has_the_tensors_in_the_segments_of_the_cache(self):
        for cache, flags in [(cache, ()) for cache in CACHES] + [({}, ("--limit=300M",))]:
            (live,) = self.record("ragged=5", *EVERY_KIND, **cache)["frameworks"]
            self.call(CUDAPOOL, "export", "t", "--to=torch", "-o", "out", *flags)
            snapshot = pickle.loads((self.folder / "out").read_bytes())
            (history,) = snapshot["device_traces"]
            made = [entry for entry in history if entry["action"] == "alloc"]
            self.assertEqual(len(made), live["allocations"])
            self.assertEqual([f["name"] for f in made[0]["frames"][:2]], ["__init__", "ragged"])
            blocks = {}
            for segment in snapshot["segments"]:
                self.assertEqual(sum(b["size"] for b in segment["blocks"]), segment["total_size"])
                blocks |= {
                    b["address"]: b["size"] for b in segment["blocks"] if b["requested_size"]
                }
            self.assertEqual(sum(blocks.values()), live["live_bytes"])
            self.assertEqual(self.live_after(history), blocks)
            if cache != EXPANDABLE and not flags:
                reserved = sum(segment["total_size"] for segment in snapshot["segments"])
                self.assertEqual(reserved, live["live_bytes" if cache else "reserved_bytes"])

    def live_after(self, history):
        """Every block must lie in a segment for as long as it lives."""
        blocks, pages = {}, Counter()
        for entry in history:
            action, start, size = entry["action"], entry["addr"], entry["size"]
            span = range(start // MIB, -(-(start + size) // MIB))
            if action in ("segment_alloc", "segment_map"):
                pages.update(span)
            elif action in ("segment_free", "segment_unmap"):
                pages.subtract(span)
            else:
                self.assertTrue(all(pages[page] > 0 for page in span), entry)
                blocks[start] = size if action == "alloc" else 0
        return {start: size for start, size in blocks.items() if size}

    def test_perfetto_gets_every_kind_with_the_tensors_apart(self):
        live = self.record(*EVERY_KIND)
        self.call(CUDAPOOL, "export", "t", "--to=perfetto", "-o", "out")
        events = self.saved("out")["traceEvents"]
        names = {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
        slices = Counter((names[e["pid"]], e["args"]["kind"]) for e in events if e["ph"] == "b")
        self.assertEqual(slices["GPU 0 tensors", "tensor"], 81)
        for kind, count in (("array", 3), ("mapped", 1), ("stream", 300)):
            self.assertEqual(slices["GPU 0 memory", kind], count)
        last = {e["name"]: e["args"]["bytes"] for e in events if e["ph"] == "C"}
        for part, size in live["gpus"][0]["parts_now"].items():
            self.assertEqual(last.get(f"held: {part}", 0), size)


def by_kind(sites):
    sizes = Counter()
    for site in sites:
        sizes[site["kind"]] += site["bytes"]
    return sizes


unittest.main()
