"""Replays the recorded jobs, and holds each report against the job's known answer."""

import lzma
import unittest

from corpus import FOLDER, jobs
from rig import Case

PUBLISHED = FOLDER.parents[1] / "docs/internals/growth.md"


class Corpus(Case):
    def report_of(self, job):
        (self.folder / "t").write_bytes(lzma.decompress(job.trace.read_bytes()))
        return self.json_of("report", "t")

    def test_the_score_is_as_published(self):
        faults = {job.job: list(job.faults(self.report_of(job))) for job in jobs()}
        wrong = {name: found for name, found in faults.items() if found}
        for name, found in wrong.items():
            with self.subTest(name):
                self.assertIn(f"`{name}`", PUBLISHED.read_text(), found)
        failing = [job for job in jobs() if job.verdict]
        right = [job for job in failing if "wrong verdict" not in str(faults[job.job])]
        self.assertGreaterEqual(len(right), 0.95 * len(failing))
        self.assertIn(f"{len(faults) - len(wrong)} of {len(faults)} jobs", PUBLISHED.read_text())


if __name__ == "__main__":
    unittest.main()
