"""From samples to figures, verdicts and the page. The times here are made up."""

import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from runner import build, catalogue, chart, frameworks, page, tables, verdict
from runner.errors import BenchError
from runner.results import Cell, Figure, Results


def results_of(*cells, gpu="A card"):
    return Results(["scripts/bench --rounds 2"], "2000-01-01", {"GPU": gpu}, {}, list(cells))


def winning(changed=()):
    """Every cell: 0.1 µs for cudapool and 100 µs for the rest, but for those changed."""
    times = {
        (a.name, w.name): 0.1 if a.pooled else 100
        for a in catalogue.ALLOCATORS
        for w in catalogue.workloads()
        if a.group in w.groups
    }
    times.update(changed)
    idle = times["driver", "idle-sync"]
    return results_of(
        *(
            Cell(*key, [time * 1e-6] * 3, surcharges=[(time - idle) * 1e-6])
            for key, time in times.items()
            if time
        )
    )


def misses(results):
    return [(v.figure, v.holds) for v in verdict.judge(results) if v.holds != "yes"]


class Figures(unittest.TestCase):
    def test_an_outlier_moves_neither_median_nor_spread(self):
        self.assertEqual(Figure.of([8, 9, 10, 11, 5000]), Figure(10, 0.1))

    def test_too_few_samples_or_a_part_of_the_work_give_a_rough_figure(self):
        self.assertTrue(Figure.of([1, 2]).rough)
        self.assertTrue(Figure.of([1, 2, 3], partial=True).rough)

    def test_rounds_are_put_together_and_one_failure_voids_them(self):
        results = results_of(Cell("cub", "small", [1, 2]), Cell("cub", "small", [7, 8, 9]))
        self.assertEqual(results.figure("cub", "small").median, 7)
        results.cells.append(Cell("cub", "small", error="wrong result"))
        self.assertIsNone(results.figure("cub", "small"))

    def test_a_later_run_replaces_only_the_cells_it_measured(self):
        results = results_of(Cell("cub", "small", [1]), Cell("cub", "rapid", error="timed out"))
        results.update(results_of(Cell("cub", "rapid", [5])))
        self.assertEqual([results.figure("cub", w).median for w in ("small", "rapid")], [1, 5])
        with self.assertRaisesRegex(BenchError, "Another card"):
            results.update(results_of(gpu="Another card"))

    def test_numbers_have_three_digits(self):
        self.assertEqual(
            [tables.three_digits(n) for n in (0.05124, 9.996, 86.54, 12618.2)],
            ["0.0512", "10.0", "86.5", "12,618"],
        )


class Verdicts(unittest.TestCase):
    def test_a_clear_win_meets_every_target(self):
        self.assertEqual(misses(winning()), [])

    def test_no_results_meet_none(self):
        self.assertEqual({v.holds for v in verdict.judge(results_of())}, {"not measured"})

    def test_each_target_turns_at_its_limit(self):
        for key, met, missed, figure in (
            (("driver", "pair-16M"), 6.1, 5.9, "59.00× (pair-16M)"),
            (("driver", "pinned-1M"), 51, 49, "490.00× (pinned-1M)"),
            (("cudapool", "pair-1G"), 100.24, 100.26, "+0.260 µs (pair-1G)"),
            (("driver-tuned", "pair-1K"), 0.41, 0.39, "3.90× (pair-1K)"),
            (("rmm-arena", "pair-1G"), 0.121, 0.119, "1.19× (pair-1G, against rmm-arena)"),
            (("cub", "churn-1k"), 0.21, 0.19, "1.90× (churn-1k, against cub)"),
            (("rmm-pool", "churn-100k"), 0.21, 0.19, "1.90× (churn-100k, against rmm-pool)"),
            (("cub", "threads-8"), 0.51, 0.49, "4.90× (threads-8, against cub)"),
            (("cub", "video"), 0.099, 0.097, "+3.1% (video, against cub)"),
            (("cudapool", "staging"), 101, 103, "+3.0% (staging)"),
            (("cudapool-async", "large-fragmented"), 0.101, 0.103, "+3.0% (large-fragmented)"),
            (("cudapool", "medium-fragmented"), 0.101, 0.103, "+3.0% (medium-fragmented)"),
        ):
            with self.subTest(key):
                self.assertEqual(misses(winning({key: met})), [])
                self.assertEqual(misses(winning({key: missed})), [(figure, "no")])

    def test_a_missing_peer_is_no_win(self):
        [(_, holds)] = misses(winning({("cub", "threads-8"): None}))
        self.assertEqual(holds, "incomplete")

    def test_a_peer_with_a_wrong_result_has_lost(self):
        results = winning()
        results.cells.append(Cell("cub", "medium-fresh", error="wrong result; no CUDA error"))
        self.assertEqual(misses(results), [])

    def test_a_failure_of_cudapool_is_a_miss(self):
        results = winning()
        results.cells.append(Cell("cudapool-async", "small", error="wrong result"))
        self.assertEqual(misses(results), [("failed on small", "no")])

    def test_framework_targets(self):
        times = {
            frameworks.UNCACHED: 400,
            frameworks.UNCACHED_POOLED: 200,
            frameworks.CACHED: 100,
            frameworks.UNCACHED_FENCE: 102,
        }
        judged = verdict.judge_frameworks({name: Figure(time, 0) for name, time in times.items()})
        self.assertEqual(
            [(v.figure, v.holds) for v in judged],
            [("2.00×", "no"), ("", "not measured"), ("+2.0%", "yes")],
        )


class Page(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.page = Path(folder.name) / "performance.md"
        self.page.write_text(f"above\n{page.BEGIN}\nstale\n{page.END}\nbelow\n")

    def render(self, results):
        page.render(results, {}, self.page)
        return self.page.read_text(encoding="utf-8")

    def test_only_the_part_between_the_markers_changes(self):
        text = self.render(winning())
        self.assertTrue(text.startswith(f"above\n{page.BEGIN}\n"))
        self.assertTrue(text.endswith(f"\n{page.END}\nbelow\n"))
        self.assertNotIn("stale", text)
        self.assertIn("| pair, 16 MiB | 100 ±0% | 0.100 ±0% | 0.100 ±0% |", text)
        self.assertIn("GPU: A card", text)
        self.assertIn("    scripts/bench --rounds 2", text)
        self.assertEqual(self.render(winning()), text)

    def test_names_and_errors_stay_text(self):
        text = self.render(results_of(Cell("cub", "trace-a|b", error=f"{page.END}\x1b\n")))
        self.assertIn(r"| trace a\|b | failed |", text)
        self.assertEqual(text.count(page.END), 1)
        self.assertNotIn("\x1b", text)

    def test_simulated_times_never_reach_the_docs(self):
        with self.assertRaisesRegex(BenchError, "simulated"):
            self.render(results_of(gpu="Simulated GPU"))

    def test_a_page_without_markers_is_refused(self):
        self.page.write_text("prose")
        with self.assertRaisesRegex(BenchError, "needs the lines"):
            self.render(winning())

    def test_the_real_page_takes_the_tables(self):
        self.page.write_bytes((build.ROOT / "docs/performance.md").read_bytes())
        self.assertIn("GPU: A card", self.render(winning()))

    def test_bars_are_on_a_log_scale(self):
        results = results_of(
            Cell("driver", "pair-1M", [50e-6]),
            Cell("cudapool", "pair-1M", [5e-6]),
            Cell("cub", "pair-1M", [0.5e-6]),
        )
        bars = ElementTree.fromstring(chart.draw(results)).findall("{*}g/{*}rect")
        slow, middle, fast = (float(bar.get("width")) for bar in bars)
        self.assertGreater(middle, fast)
        self.assertGreater(fast, 0)
        self.assertAlmostEqual(slow - middle, middle - fast, delta=0.2)

    def test_framework_timings_get_a_table_and_bad_ones_are_refused(self):
        timings = self.page.with_name("resnet.json")
        timings.write_text('{"bare, uncached": [390, 400, 422]}')
        page.render(results_of(), frameworks.load(timings), self.page)
        self.assertIn("| bare, uncached | 400 ±2% |", self.page.read_text(encoding="utf-8"))
        for text in ("[]", '{"a": 1}', '{"a": []}', '{"a": [0]}'):
            timings.write_text(text)
            with self.assertRaisesRegex(BenchError, "does not map names"):
                frameworks.load(timings)

    def test_results_survive_saving_and_other_files_are_refused(self):
        winning().save(self.page)
        self.assertEqual(Results.load(self.page), winning())
        for text in ("", "[]", '{"format": 2}', '{"format": 1, "cells": [{}]}'):
            self.page.write_text(text)
            with self.assertRaisesRegex(BenchError, "not a results file"):
                Results.load(self.page)
