"""Replays the recorded jobs, and holds each report against the job's known answer."""

import lzma
import unittest

from corpus import PUBLISHED, jobs
from rig import Case


class Corpus(Case):
    def report_of(self, job):
        (self.folder / "t").write_bytes(lzma.decompress(job.trace.read_bytes()))
        return self.json_of("report", "t")

    def test_the_score_is_as_published(self):
        faults = {job.job: list(job.faults(self.report_of(job))) for job in jobs()}
        for job in jobs():
            with self.subTest(job.job):
                self.assertEqual(bool(faults[job.job]), job.is_published_miss, faults[job.job])
                self.assertNotIn("missed leak", str(faults[job.job]))
                if not job.verdict or job.recovered:
                    self.assertEqual(faults[job.job], [])
        failing = [job for job in jobs() if job.verdict]
        right = [job for job in failing if "wrong verdict" not in str(faults[job.job])]
        self.assertGreaterEqual(len(right), 0.95 * len(failing))
        self.assertIn(f"{len(right)} of {len(failing)} verdicts", PUBLISHED.read_text())
        flawless = sum(not found for found in faults.values())
        self.assertIn(f"{flawless} of {len(faults)} jobs", PUBLISHED.read_text())


if __name__ == "__main__":
    unittest.main()
