"""The command's views of processes with tensors, arrays, mappings and streams."""

import json
import unittest
from pathlib import Path

from rig import CUDAPOOL, KINDS, MIB, Case, on_a_lifelike_card

OLD_REPORT = Path(__file__).parents[1] / "releases/0.1.0/report.json"


class Merged(Case):
    def rank(self, rank, *steps, **changes):
        """Runs one rank, and lays `changes` over its card."""
        name = f"{rank}.json"
        self.call(*KINDS, *steps, env=on_a_lifelike_card(name, OMPI_COMM_WORLD_RANK=str(rank)))
        report = self.saved(name)
        for use in report["gpus"] + report["pools"]:
            use |= changes
        (self.folder / name).write_text(json.dumps(report))
        return report

    def assert_checks_at(self, flag, size, *files):
        self.call(CUDAPOOL, "report", *files, f"{flag}={size}")
        self.call(CUDAPOOL, "report", *files, f"{flag}={size - 1}", status=1)

    def test_leaks_of_every_kind_add_up_over_the_ranks(self):
        ranks = [self.rank(0, "train=40", "arrays=3"), self.rank(1, "mapped=8", "streams=300")]
        job = self.json_of("report", ".")
        kinds = {leak["kind"] for leak in job["leaks"]}
        self.assertEqual(kinds, {"tensor", "array", "mapped", "stream"})
        (self.folder / "merged").write_text(json.dumps(job))
        for key, flag in (
            ("leaked_bytes", "--fail-on-leak"),
            ("growing_bytes", "--fail-on-growth"),
        ):
            size = sum(rank[key] for rank in ranks)
            self.assertGreater(size, 300 * MIB)
            self.assert_checks_at(flag, size, ".")
            self.assert_checks_at(flag, size, "merged")

    def test_a_site_that_grows_in_one_rank_is_only_kept_in_another(self):
        self.rank(0, "train=40")
        self.rank(1, "train=1")
        self.assert_checks_at("--fail-on-growth", self.saved("0.json")["growing_bytes"], ".")

    def test_cards_and_tensors_are_summed_by_card(self):
        first, second = self.rank(0, "weights=40"), self.rank(1, "weights=60", "arrays=2")
        self.rank(2, "weights=20", gpu_uuid="GPU-other")
        job = self.json_of("report", ".")
        shared, other = job["gpus"]
        for part, size in shared["parts"].items():
            self.assertEqual(
                size, first["gpus"][0]["parts"][part] + second["gpus"][0]["parts"][part]
            )
        self.assertEqual(shared["peak_process_bytes"], shared["peak_held_bytes"])
        tensors = {use["device"]: use["peak_live_bytes"] for use in job["frameworks"]}
        self.assertEqual(tensors, {shared["device"]: 100 * MIB, other["device"]: 20 * MIB})
        text = self.call(CUDAPOOL, "report", ".").stdout
        self.assertRegex(text, r"peak held  peak tensors\n.* 1.14 GiB +100 MiB\n")
        self.assertIn("Worst: rank 1", text)

    def test_a_report_of_an_earlier_release_merges_with_a_new_one(self):
        new, old = self.rank(0, "arrays=2", "plain=2"), json.loads(OLD_REPORT.read_text())
        job = self.json_of("report", "0.json", OLD_REPORT)
        old_leaks = self.json_of("report", OLD_REPORT)["leaked_bytes"]
        self.assertEqual(job["leaked_bytes"], new["leaked_bytes"] + old_leaks)
        on_card = [pool for pool in old["pools"] if pool["kind"] in ("device", "async")]
        self.assertEqual(
            sum(gpu["parts"]["pooled"] for gpu in job["gpus"]),
            2 * MIB + sum(pool["peak_reserved_bytes"] for pool in on_card),
        )
        # The sum for a card that the old report shares would be too low.
        self.assertIn(None, [gpu["peak_process_bytes"] for gpu in job["gpus"]])

    def test_only_a_failure_that_pytorch_did_not_survive_is_named(self):
        for rank, (steps, status) in enumerate((("ragged=10", 0), ("weights=200", 91))):
            env = on_a_lifelike_card(f"{rank}.json", OMPI_COMM_WORLD_RANK=str(rank))
            self.call(*KINDS, steps, env=env | {"CUDAPOOL_LIMIT": "128M"}, status=status)
        self.assertGreater(self.saved("0.json")["pools"][0]["failures"], 0)
        text = self.call(CUDAPOOL, "report", ".").stdout
        self.assertRegex(text, r"Allocations failed in rank 1 \(.*\)\n")

    def test_base_shows_each_kind_that_grew(self):
        self.rank(0, "arrays=1", "weights=12")
        self.rank(1, "arrays=3", "weights=32", "mapped=8")
        difference = self.json_of("report", "1.json", "--base=0.json")
        grown = {k["kind"]: k["live_bytes"] - k["base_live_bytes"] for k in difference["kinds"]}
        expected = {"array": 8 * MIB, "mapped": 8 * MIB, "tensor": 20 * MIB}
        self.assertEqual(grown, expected | {"device": 20 * MIB})
        self.assertEqual({leak["kind"]: leak["bytes"] for leak in difference["leaks"]}, expected)
        self.assertEqual(difference["grown_bytes"], 36 * MIB)


class NoPools(Case):
    def test_run_counts_it_as_intercepted_and_shows_it_when_it_is_killed(self):
        done = self.call(CUDAPOOL, "run", "--", *KINDS, "mapped=8")
        self.assertNotIn("nothing was intercepted", done.stderr)
        script = '"$@" & until "$0" top $! 2>&1 | grep -q mapping; do :; done; kill -9 $!; wait'
        command = ("sh", "-c", script, CUDAPOOL, *KINDS, "mapped=8", "pause")
        done = self.call(CUDAPOOL, "run", "--", *command)
        self.assertRegex(done.stderr, r"(?s)left no final report.*8.00 MiB +mapped")

    def test_compare_says_that_the_pool_serves_none_of_its_calls(self):
        program = ("env", "LD_LIBRARY_PATH=" + on_a_lifelike_card()["LD_LIBRARY_PATH"], *KINDS)
        text = self.call(CUDAPOOL, "compare", "--runs=1", "--", *program, "mapped=8").stdout
        self.assertIn("1 allocation, 0.0% from cache; peak live 8.00 MiB", text)
        self.assertIn("no call that the pool serves", text)


class Top(Case):
    def test_a_row_has_the_limit_the_tensors_and_says_whose_figure_it_gives(self):
        script = 'CUDAPOOL_LIMIT=1G "$@" weights=40 wait | { read -r _; '
        script += 'CUDASIM_NVML=no-sizes "$@" mapped=8 wait <&3; }'
        shell = self.start(
            "sh", "-c", f"exec 3<&0; {script}", "sh", *KINDS, env=on_a_lifelike_card("off")
        )
        self.until_published(shell, 2)
        heading, first, second, note = self.call(
            CUDAPOOL, "top", str(shell.pid)
        ).stdout.splitlines()
        self.assertRegex(heading, "on card +limit +tensors")
        self.assertRegex(first, " 568 MiB +1.00 GiB +40.0 MiB ")
        self.assertRegex(second, " 0 +(8.00 MiB +){3}~8.00 MiB +- +- ")
        self.assertIn("~ is cudapool's own count", note)


if __name__ == "__main__":
    unittest.main()
