"""The page's data and the exports of a recorded run with every kind of memory, and resets."""

import json
import pickle
import re
import unittest

from rig import BUILD, CUDAPOOL, Case, pooled, total

JOB = [str(BUILD / "test/trace/job"), *"3 2000 plain async pinned corners".split()]


class Views(Case):
    def check_views(self, **variables):
        self.call(*JOB, env=pooled("off") | {"CUDAPOOL_TRACE": "t"} | variables)
        report = self.json_of("report", "t", "--html", "page.html")
        (pinned,) = (pool for pool in report["pools"] if pool["kind"] == "pinned")
        page = (self.folder / "page.html").read_text(encoding="utf-8")
        data = json.loads(re.search('id="data">([^<]*)', page)[1])
        _, host, _ = spaces = data["history"]["spaces"]

        self.assertEqual(max(row[1] for row in host["series"]), pinned["peak_reserved_bytes"])
        self.assertEqual(sum(site["bytes"] for site in host["at_peak"]), pinned["peak_live_bytes"])
        self.assertEqual(
            sum(site["bytes"] for space in spaces for site in space["leaks"]),
            total(report, "live_bytes") + total(report, "dropped_bytes"),
        )
        blocks = 0
        for space in spaces:
            chunks = space["layers"]["idle"]["boxes"]
            for layer in ("live", "kept", "growing"):
                for box in space["layers"][layer]["boxes"]:
                    self.assertTrue(lies_in(box, chunks), box)
                    blocks += 1
        self.assertEqual(blocks, total(report, "allocations"))

        done = self.call(CUDAPOOL, "export", "t", "--to", "torch", "-o", "out")
        self.assertIn("Pinned and managed memory are left out", done.stderr)
        (history,) = pickle.loads((self.folder / "out").read_bytes())["device_traces"]
        allocations = sum(entry["action"] == "alloc" for entry in history)
        on_gpu = [pool for pool in report["pools"] if pool["kind"] in ("device", "async")]
        self.assertEqual(allocations, sum(pool["allocations"] for pool in on_gpu))

        self.call(CUDAPOOL, "export", "t", "--to", "perfetto", "-o", "out")
        phases = [event["ph"] for event in self.saved("out")["traceEvents"]]
        blocks += sum(objects["allocations"] for objects in report["gpus"][0]["objects"])
        self.assertEqual((phases.count("M"), phases.count("b")), (3, blocks))

    def test_the_views_of_a_pooled_run_agree_with_its_report(self):
        self.check_views()

    def test_the_views_of_a_watched_run_agree_with_its_report(self):
        self.check_views(CUDAPOOL_POOLS="none")


def lies_in(block, chunks):
    """A block may span several handles of pages."""
    start, end, low, size, _ = block
    reached = low
    for chunk_start, chunk_end, chunk_low, chunk_size, _ in sorted(chunks, key=lambda box: box[2]):
        if chunk_start <= start <= end <= chunk_end and chunk_low <= reached:
            reached = max(reached, chunk_low + chunk_size)
    return reached >= low + size


if __name__ == "__main__":
    unittest.main()
