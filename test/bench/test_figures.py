"""From samples to figures, the exit status and the page. The times here are made up."""

import re
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from runner import build, catalogue, chart, command, frameworks, page, tables
from runner.errors import BenchError
from runner.results import Cell, Figure, Results


def results_of(*cells, gpu="A card"):
    return Results(["scripts/bench --rounds 2"], "2000-01-01", {"GPU": gpu}, {}, list(cells))


def winning():
    """Every cell: 0.1 µs for cudapool and 100 µs for the rest."""
    return results_of(
        *(
            Cell(a.name, w.name, [0.1e-6 if a.pooled else 100e-6] * 3)
            for a in catalogue.ALLOCATORS
            for w in catalogue.workloads()
            if a.group in w.groups
        )
    )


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


class ExitStatus(unittest.TestCase):
    def status(self, *failures):
        results = winning()
        results.cells += [Cell(name, "small", error=error) for name, error in failures]
        return command.exit_status(results)

    def test_a_wrong_result_fails_the_run_unless_it_is_a_peers(self):
        self.assertEqual(
            [a.name for a in catalogue.ALLOCATORS if not self.status((a.name, "wrong result; 0"))],
            ["rmm-pool", "rmm-arena", "cub", "managed-rmm"],
        )

    def test_any_other_failure_fails_it(self):
        self.assertEqual(self.status(), 0)
        self.assertEqual(self.status(("cub", "wrong result"), ("cub", "timed out")), 1)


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
        self.assertIn("| step, 16 MiB | 100 ±0% | 0.100 ±0% | 0.100 ±0% | 0.100 ±0% |", text)
        self.assertIn("GPU: A card", text)
        self.assertIn("    scripts/bench --rounds 2", text)
        self.assertEqual(self.render(winning()), text)

    def test_steps_and_whole_programs_come_first_and_the_hardware_last(self):
        page.render(winning(), {"bare": Figure(1, 0)}, self.page)
        self.assertEqual(
            re.findall(r"^### (\S+ \S+ \S+)", self.page.read_text(encoding="utf-8"), re.M),
            [
                *["µs for a"] * 2,
                "ms for ten",
                *["ms for a"] * 3,
                *["µs to allocate"] * 3,
                "Hardware and commands",
            ],
        )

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
        self.page.write_bytes((build.ROOT / "docs/reference/performance.md").read_bytes())
        self.assertIn("GPU: A card", self.render(winning()))

    def test_bars_are_on_a_log_scale(self):
        results = results_of(
            Cell("driver", "step-1M", [50e-6]),
            Cell("cudapool", "step-1M", [5e-6]),
            Cell("cub", "step-1M", [0.5e-6]),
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
