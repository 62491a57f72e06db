"""What the release in RELEASE wrote still opens whole, and what it offered still works."""

import json
import os
import pickle
import re
import shutil
import signal
import unittest
from collections import Counter
from pathlib import Path

from interface import SMALL_CARD, Interface
from rig import CUDAPOOL, pooled, total

RELEASE = Path(os.environ["RELEASE"])
# Each release prices the time saved in its own way.
ESTIMATES = {"avoided_seconds", "estimated_avoided_seconds"}
# A replay gives today's advice and warnings.
ADVICE = {"spill_bytes", "warnings"}
# In a replay these follow from where today's pool puts blocks, and not from what the program did.
PLACEMENT = {
    "at_exit",
    "at_peak",
    "driver_allocations",
    "driver_frees",
    "free_bytes",
    "held_bytes",
    "idle_bytes",
    "missing_bytes",
    "own_bytes",
    "peak_held_bytes",
    "peak_reserved_bytes",
    "pooled",
    "reserved_bytes",
    "stranded_bytes",
}


def lines(name):
    listed = (RELEASE / name).read_text().splitlines()
    assert listed, name
    return listed


def leaves(value, path=""):
    """Every value by its path, and the length of every list."""
    if path.endswith("/settings") and isinstance(value, str):
        # Options may have been added, as keys may.
        value = dict(setting.split("=", 1) for setting in value.split())
    if isinstance(value, list):
        yield path, len(value)
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, value


def written(name):
    return json.loads((RELEASE / name).read_text())


class Release(Interface):
    maxDiff = None

    def setUp(self):
        super().setUp()
        for name in ("report.json", "run.trace"):
            shutil.copy(RELEASE / name, self.folder)


class Files(Release):
    def setUp(self):
        super().setUp()
        self.report = written("report.json")
        # A key that the release left null may have a value now.
        self.replay = {key: v for key, v in written("replay.json").items() if v is not None}

    def assert_holds(self, now, then, may_differ=ESTIMATES):
        """Keys may have been added. Those in `may_differ` must only be there."""
        now, then = dict(leaves(now)), dict(leaves(then))
        self.assertEqual(then.keys() - now.keys(), set())
        fixed = [path for path in then if may_differ.isdisjoint(path.split("/"))]
        self.assertEqual({path: now[path] for path in fixed}, {path: then[path] for path in fixed})

    def check_page(self, name, report, may_differ=ESTIMATES):
        """Returns the page's data, in which a function has no scope or parameters."""
        self.call(CUDAPOOL, "report", name, "--html", "page.html")
        page = (self.folder / "page.html").read_text(encoding="utf-8")
        data = json.loads(re.search('id="data">([^<]*)', page)[1])
        shortened = re.sub(r'\(anonymous namespace\)::(\w+)[^"]*', r"\1", json.dumps(report))
        self.assert_holds(data["report"], json.loads(shortened), may_differ)
        return data

    def test_the_report_comes_back_whole(self):
        self.assert_holds(self.json_of("report", "report.json"), self.report)
        self.check_page("report.json", self.report)

    def test_the_text_names_each_site_and_the_failure(self):
        for name, parts in (("report.json", ("leaks", "bad_frees")), ("run.trace", ("leaks",))):
            text = self.call(CUDAPOOL, "report", name).stdout
            for site in (site for part in parts for site in self.report[part]):
                for frame in site["frames"]:
                    self.assertIn(f"(sample.cpp:{frame['line']})", text)
            self.assertIn("Failed: 1 allocation", text)
        text = self.call(CUDAPOOL, "report", "report.json").stdout
        self.assertIn(self.report["last_failure"]["explanation"], text)

    def test_the_trace_replays_to_what_the_program_did(self):
        for subcommand in ("replay", "report"):
            replayed = self.json_of(subcommand, "run.trace")
            self.assert_holds(replayed, self.replay, ESTIMATES | ADVICE | PLACEMENT)
            self.assertEqual(len(replayed["warnings"]), len(self.report["warnings"]))

    def test_the_page_of_the_trace_has_its_figures_and_its_leaks(self):
        data = self.check_page("run.trace", self.replay, ESTIMATES | ADVICE | PLACEMENT)
        self.assertCountEqual(
            [site["bytes"] for space in data["history"]["spaces"] for site in space["leaks"]],
            [leak["bytes"] for leak in self.report["leaks"]],
        )

    def test_tune_reads_every_allocation_and_the_failure(self):
        tuning = self.json_of("tune", "run.trace")
        self.assertEqual(tuning["best"]["allocations"], total(self.report, "allocations"))
        self.assertEqual(tuning["recorded_failures"], total(self.report, "failures"))

    def test_perfetto_gets_every_block_and_each_leaks_site(self):
        self.call(CUDAPOOL, "export", "run.trace", "--to", "perfetto", "-o", "out")
        blocks = [event["args"] for event in self.saved("out")["traceEvents"] if event["ph"] == "b"]
        objects = [each for gpu in self.report.get("gpus", []) for each in gpu["objects"]]
        self.assertEqual(
            Counter(block["kind"] for block in blocks),
            {each["kind"]: each["allocations"] for each in self.report["pools"] + objects},
        )
        self.assertEqual(len({block["stream"] for block in blocks if block["kind"] == "async"}), 3)
        for leak in self.report["leaks"]:
            line = f"(sample.cpp:{leak['frames'][0]['line']})"
            sizes = [block["bytes"] for block in blocks if line in block["stack"]]
            self.assertEqual((len(sizes), sum(sizes)), (leak["blocks"], leak["bytes"]))

    def test_torch_gets_every_block_on_the_gpu_and_the_sites_of_those_left(self):
        self.call(CUDAPOOL, "export", "run.trace", "--to", "torch", "-o", "out")
        snapshot = pickle.loads((self.folder / "out").read_bytes())
        on_gpu = {"pools": [p for p in self.report["pools"] if p["kind"] in ("device", "async")]}
        actions = Counter(entry["action"] for entry in snapshot["device_traces"][0])
        self.assertEqual(
            [actions[name] for name in ("alloc", "free_completed", "oom")],
            [total(on_gpu, key) for key in ("allocations", "frees", "failures")],
        )
        left = Counter()
        for block in (block for segment in snapshot["segments"] for block in segment["blocks"]):
            if block["state"] == "active_allocated":
                left[block["frames"][0]["line"]] += block["requested_size"]
        self.assertEqual(
            left,
            {
                site["frames"][0]["line"]: site["bytes"]
                for site in self.report["last_failure"]["sites"]
            },
        )


class Offers(Release):
    def test_the_library_exports_every_name(self):
        self.assertEqual(set(lines("exports.txt")) - self.exports(), set())

    def test_every_json_key_is_written(self):
        self.assertEqual(set(lines("keys.txt")) - self.json_keys(), set())

    def test_every_variable_takes_effect(self):
        variables = dict(line.split("=") for line in lines("variables.txt"))
        self.call(self.sample, env=pooled() | SMALL_CARD | variables)
        in_force = self.saved(variables["CUDAPOOL_REPORT"])["settings"].split()
        self.assertEqual(set(lines("variables.txt")) - {f"CUDAPOOL_{s}" for s in in_force}, set())

    def test_every_subcommand_runs_with_each_of_its_flags(self):
        names = {"sample": self.sample, "pid": self.waiting_sample()}
        for line in lines("commands.txt"):
            with self.subTest(line):
                self.call(
                    CUDAPOOL, *(word.format(**names) for word in line.split()), env=SMALL_CARD
                )

    def test_exit_statuses(self):
        (self.folder / "notes").write_text("neither a report, a trace nor a program\n")
        for status, *words in (
            (0, "replay", "run.trace", "--limit", "64M"),
            (1, "report", "report.json", "--fail-on-leak", "1M"),
            (1, "report", "notes"),
            (1, "replay", "absent"),
            (1, "compare", "false"),
            (2,),
            (2, "replay"),
            (2, "replay", "run.trace", "run.trace"),
            (2, "report", "--no-such-flag", "report.json"),
            (2, "run", "--alignment", "300", "true"),
            (2, "export", "run.trace"),
            (42, "run", "sh", "-c", "exit 42"),
            (126, "run", "./notes"),
            (127, "run", "./absent"),
            (-signal.SIGTERM, "run", "sh", "-c", "kill $$"),
        ):
            with self.subTest(words):
                self.call(CUDAPOOL, *words, status=status)
        self.call(CUDAPOOL, "doctor", env={"CUDAPOOL_ALIGNMENT": "300"}, status=1)


if __name__ == "__main__":
    unittest.main()
