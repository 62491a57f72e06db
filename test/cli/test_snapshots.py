"""PyTorch's snapshots as input, and export for PyTorch's viewer and for Perfetto."""

import pickle
import pickletools
import resource
import signal
import unittest
from collections import Counter

from rig import CUDAPOOL, MIB, Case, total
from sample_traces import BASE, RMM_HEADER, Snapshot, frames, leaking_snapshot, rmm_row

# Those that unpickleData in PyTorch's torch/utils/viz/MemoryViz.js takes.
VIEWER_OPCODES = """APPEND APPENDS BINFLOAT BINGET BININT BININT1 BININT2 BINPUT BINUNICODE DICT
    EMPTY_DICT EMPTY_LIST EMPTY_TUPLE FRAME LIST LONG1 LONG_BINGET LONG_BINPUT MARK MEMOIZE NEWFALSE
    NEWTRUE NONE PROTO SETITEM SETITEMS SHORT_BINUNICODE STOP TUPLE TUPLE1 TUPLE2 TUPLE3""".split()


class TraceCase(Case):
    def given(self, content):
        (self.folder / "input").write_bytes(content)
        return "input"


class Snapshots(TraceCase):
    def replayed(self, snapshot, protocol=4):
        return self.json_of("replay", self.given(snapshot.dumps(protocol)))

    def test_each_protocol_gives_the_blocks_and_their_stacks(self):
        for protocol in range(2, 6):
            report = self.replayed(leaking_snapshot(), protocol)
            self.assertEqual(total(report, "allocations"), 81)
            self.assertEqual(total(report, "peak_live_bytes"), (64 + 160 + 32) * MIB)
            leak = report["leaks"][0]
            self.assertEqual((leak["bytes"], leak["blocks"]), (160 * MIB, 40))
            self.assertEqual(
                [(frame["function"], frame["line"]) for frame in leak["frames"]],
                [("make_plan", 10), ("process", 11), ("main", 12)],
            )

    def test_a_site_begins_with_its_most_telling_frame(self):
        plumbing = [
            ("torch::unwind::unwind()", "??", 0),
            ("torch::CapturedTraceback::gather(bool, bool, bool)", "??", 0),
            ("torch::cuda::(anonymous namespace)::gather_with_cpp()", "memory_snapshot.cpp", 0),
            ("c10::cuda::CUDACachingAllocator::Native::NativeCachingAllocator::malloc()", "", 0),
            ("at::native::empty_cuda(c10::ArrayRef<long>)", "??", 0),
        ]
        operators = [
            ("at::native::relu(at::Tensor const&)", "??", 0),
            ("at::_ops::relu::call(at::Tensor const&)", "??", 0),
            ("apply(int)", "Functions.cpp", 0),
        ]
        generic = "at::TensorBase at::detail::_empty_generic<long>(c10::ArrayRef<long>)"
        module = [("forward", "/env/site-packages/torch/nn/modules/conv.py", 553)]
        own = [("block", "/src/torch/net.py", 7), *module, ("train", "job.py", 30)]
        for stack, site in [
            (plumbing + operators + module + own, "block (net.py:7) < train (job.py:30)"),
            ([("__call__", "/site-packages/peft/a.py", 3)] * 2 + own[2:], "train (job.py:30)"),
            ([(generic, "??", 0), operators[0]], "at::native::relu"),
            (plumbing + operators + module, "forward (conv.py:553)"),
            (plumbing + operators, "at::native::relu < apply (Functions.cpp)"),
            (plumbing[:2], "torch::unwind::unwind < torch::CapturedTraceback::gather"),
        ]:
            snapshot = Snapshot()
            records = [{"name": name, "filename": file, "line": n} for name, file, n in stack]
            snapshot.add("alloc", addr=BASE, size=MIB, frames=records)
            done = self.call(CUDAPOOL, "replay", self.given(snapshot.dumps()))
            self.assertIn(f"1 block  {site}\n", done.stdout)

    def test_blocks_older_than_the_history_are_live_from_its_start(self):
        snapshot = Snapshot()
        snapshot.free(snapshot.allocate(1 * MIB))
        snapshot.add("free_requested", addr=BASE // 2, size=2 * MIB)
        old = {"size": 5 * MIB, "requested_size": 4 * MIB, "state": "active_allocated"}
        blocks = [{"size": MIB, "state": "inactive"}, old | {"frames": frames("early")}]
        snapshot.data["segments"].append({"address": BASE // 4, "device": 0, "blocks": blocks})
        report = self.replayed(snapshot)
        self.assertEqual(total(report, "peak_live_bytes"), 7 * MIB)
        self.assertEqual(total(report, "live_bytes"), 4 * MIB)
        self.assertEqual(report["leaks"][0]["frames"][0]["function"], "early")

    def test_an_older_layout_keeps_its_stacks_and_is_not_told_to_record_them(self):
        past = [{"addr": BASE, "real_size": 3 * MIB, "frames": frames("weights")}]
        block = {"size": 4 * MIB, "state": "active_allocated", "history": past}
        snapshot = Snapshot()
        snapshot.data["segments"].append({"address": BASE, "blocks": [block]})
        report = self.replayed(snapshot)
        (leak,) = report["leaks"]
        self.assertEqual((leak["bytes"], leak["frames"][0]["function"]), (3 * MIB, "weights"))
        self.assertRegex(" ".join(report["notes"]), "one moment.* a larger max_entries")

    def test_what_pytorch_itself_reserved_is_shown(self):
        snapshot = Snapshot()
        snapshot.allocate(10 * MIB)
        snapshot.data["segments"].append({"address": BASE, "total_size": 900 * MIB, "blocks": []})
        text = self.call(CUDAPOOL, "report", self.given(snapshot.dumps())).stdout
        self.assertRegex(text, "Peak on the card: 900 MiB.*\n +890 MiB  idle in PyTorch")

    def test_a_replay_that_fails_for_padding_names_it_and_fits_as_advised(self):
        snapshot = Snapshot()
        for _ in range(220):
            snapshot.allocate(5 * MIB // 4)
            snapshot.allocate(5 * MIB // 2)
        replay = ("replay", self.given(snapshot.dumps()), "--limit=1G")
        self.assertRegex(self.call(CUDAPOOL, *replay).stdout, "(?s)BACKING=pages.* of padding")
        self.assertIsNone(self.json_of(*replay, "--backing=pages")["last_failure"])

    def test_paths_from_windows_are_shortened_and_folded(self):
        module = ("forward", r"C:\env\Lib\site-packages\torch\nn\modules\conv.py", 553)
        own = ("block", r"D:\work\a long path that goes on and on for a while\model.py", 7)
        for stack, site in [
            ([module, own], "block (model.py:7)"),
            ([module], "forward (conv.py:553)"),
            ([("", "", 0), ("??", "??", 0), ("relu", "??", 0)], "relu"),
            ([("", "", 0)], "no call site recorded"),
        ]:
            snapshot = Snapshot()
            records = [{"name": name, "filename": file, "line": n} for name, file, n in stack]
            snapshot.add("alloc", addr=BASE, size=MIB, frames=records)
            done = self.call(CUDAPOOL, "replay", self.given(snapshot.dumps()))
            self.assertIn(f"1 block  {site}\n", done.stdout)

    def test_an_oom_gives_a_post_mortem_whatever_the_size_of_the_card(self):
        for size, verdict in ((32 * MIB, "leak"), (900 * MIB, "too large"), (1 << 40, "too large")):
            snapshot = leaking_snapshot()
            snapshot.add("oom", size=size, device_free=MIB, frames=frames("asker"))
            failure = self.replayed(snapshot)["last_failure"]
            keys = ("request_bytes", "live_bytes", "free_bytes", "total_bytes", "verdict")
            self.assertEqual([failure[key] for key in keys], [size, 224 * MIB, MIB, 0, verdict])
            text = self.call(CUDAPOOL, "report", "input").stdout
            self.assertRegex(text, r"out of memory: .* for asker \(job.py:10\)(.|\n)*make_plan")
            self.assertNotIn("80.0 GiB", text)

    def test_an_oom_beside_holes_in_pytorchs_segments_is_fragmentation(self):
        snapshot = Snapshot()
        snapshot.allocate(10 * MIB, "pin")
        snapshot.add("oom", size=60 * MIB, device_free=20 * MIB)
        snapshot.add("segment_free", addr=0, size=30 * MIB)
        snapshot.data["segments"].append({"address": BASE, "total_size": 40 * MIB, "blocks": []})
        failure = self.replayed(snapshot)["last_failure"]
        self.assertEqual(failure["verdict"], "fragmentation")
        self.assertEqual(failure["stranded_bytes"], 60 * MIB)

    def test_a_snapshot_with_no_times_has_no_duration(self):
        snapshot = leaking_snapshot()
        (history,) = snapshot.data["device_traces"]
        for entry in history[:5]:
            del entry["time_us"]
        self.assertAlmostEqual(self.replayed(snapshot)["seconds"], 0.154)
        for entry in history[5:]:
            del entry["time_us"]
        self.assertEqual(self.replayed(snapshot)["seconds"], 0)
        text = self.call(CUDAPOOL, "replay", "input").stdout
        self.assertIn("cudapool: PyTorch snapshot, GPU 0\n  The snapshot has no times", text)
        self.call(CUDAPOOL, "export", "input", "--to=torch", "-o", "out")
        self.assertEqual(self.json_of("replay", "out")["seconds"], 0)

    def test_the_blocks_of_one_moment_are_not_taken_for_growth(self):
        block = {"size": MIB, "state": "active_allocated", "frames": frames("weights")}
        snapshot = Snapshot()
        snapshot.data["segments"].append({"address": BASE, "blocks": [block] * 100})
        self.assertFalse(self.replayed(snapshot)["leaks"][0]["growing"])

    def test_gpus_are_kept_apart(self):
        snapshot = Snapshot(gpus=3)
        snapshot.allocate(MIB, gpu=2)
        snapshot.allocate(2 * MIB, gpu=0)
        pools = self.replayed(snapshot)["pools"]
        self.assertEqual({p["device"]: p["live_bytes"] for p in pools}, {0: 2 * MIB, 2: MIB})

    def test_a_pickle_that_would_run_code_is_refused_and_not_run(self):
        class Opens:
            def __reduce__(self):
                return open, ("made", "w")

        done = self.call(CUDAPOOL, "replay", self.given(pickle.dumps(Opens())), status=1)
        self.assertIn("asks for Python code to be run", done.stderr)
        self.assertEqual(self.files(), ["input"])

    def test_a_small_pickle_that_repeats_one_list_is_refused(self):
        segment = {"address": BASE, "blocks": [{"size": 1}] * 4000}
        content = pickle.dumps({"segments": [segment] * 4000})
        done = self.call(CUDAPOOL, "replay", self.given(content), status=1)
        self.assertIn("limit of 10,000,000 entries", done.stderr)


class Export(TraceCase):
    def export(self, viewer, content, *flags):
        self.call(CUDAPOOL, "export", self.given(content), "--to", viewer, "-o", "out", *flags)
        return (self.folder / "out").read_bytes()

    def test_a_torch_export_has_what_the_viewer_reads(self):
        content = self.export("torch", leaking_snapshot().dumps())
        opcodes = {opcode.name for opcode, _, _ in pickletools.genops(content)}
        self.assertLessEqual(opcodes, set(VIEWER_OPCODES))
        snapshot = pickle.loads(content)
        (history,) = snapshot["device_traces"]
        actions = Counter(entry["action"] for entry in history)
        self.assertEqual((actions["alloc"], actions["free_completed"]), (81, 40))
        self.assertEqual(
            actions["segment_alloc"] - actions["segment_free"], len(snapshot["segments"])
        )
        live = Counter()
        for segment in snapshot["segments"]:
            address = segment["address"]
            for block in segment["blocks"]:
                self.assertEqual(block["address"], address)
                address += block["size"]
                if block["state"] == "active_allocated":
                    live[block["frames"][0]["name"]] += block["requested_size"]
            self.assertEqual(address, segment["address"] + segment["total_size"])
        self.assertEqual(live, {"load_weights": 64 * MIB, "make_plan": 160 * MIB})

    def test_a_torch_export_replays_like_its_source(self):
        self.export("torch", leaking_snapshot().dumps())
        source, copy = self.json_of("replay", "input"), self.json_of("replay", "out")
        for key in ("allocations", "frees", "peak_live_bytes", "peak_reserved_bytes"):
            self.assertEqual(total(copy, key), total(source, key))

    def test_a_perfetto_export_has_counters_and_a_slice_for_each_block(self):
        self.export("perfetto", leaking_snapshot('say "\\hi"').dumps())
        events = self.saved("out")["traceEvents"]
        report = self.json_of("replay", "input")
        for name in ("live", "reserved"):
            levels = [e["args"]["bytes"] for e in events if e["ph"] == "C" and e["name"] == name]
            self.assertEqual(max(levels), total(report, f"peak_{name}_bytes"))
        slices = {e["id2"]["local"]: e["name"] for e in events if e["ph"] == "b"}
        for end in (e for e in events if e["ph"] == "e"):
            self.assertEqual(slices.pop(end["id2"]["local"]), end["name"])
        self.assertEqual(
            Counter(name.split(" < ")[0] for name in slices.values()),
            {"load_weights (job.py:10)": 1, 'say "\\hi" (job.py:10)': 40},
        )

    def test_a_failure_on_a_smaller_card_is_shown(self):
        log = (RMM_HEADER + rmm_row(0, "allocate", BASE, 900 * MIB)).encode()
        (history,) = pickle.loads(self.export("torch", log, "--limit", "512M"))["device_traces"]
        self.assertEqual([(e["action"], e["size"]) for e in history], [("oom", 900 * MIB)])
        self.assertIn(b'"out of memory"', self.export("perfetto", log, "--limit", "512M"))

    def test_it_never_overwrites_its_input_or_leaves_half_a_file(self):
        def small_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        content = leaking_snapshot().dumps()
        export = (CUDAPOOL, "export", self.given(content), "--to")
        self.call(*export, "torch", "-o", "./input", status=2)
        self.call(*export, "excel", "-o", "out", status=2)
        done = self.call(*export, "perfetto", "-o", "out", status=1, preexec_fn=small_disk)
        self.assertIn("out: File too large", done.stderr)
        self.assertEqual(self.files(), ["input"])
        self.assertEqual((self.folder / "input").read_bytes(), content)


if __name__ == "__main__":
    unittest.main()
