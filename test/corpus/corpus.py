"""The jobs of the corpus, and how a report is held against a job's known answer."""

import csv
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
PUBLISHED = FOLDER.parents[1] / "docs/internals/growth.md"


@dataclass
class Job:
    file: str
    job: str
    flags: str
    grows_in: str  # a function in the stack of the site that leaks; empty if none does
    verdict: str  # of its last failure; empty if it has none
    recovered: str

    @property
    def trace(self):
        return FOLDER / "traces" / f"{self.job}.trace.xz"

    @property
    def is_published_miss(self):
        return f"| `{self.job}` |" in PUBLISHED.read_text()

    def faults(self, report):
        """What the report gets wrong."""
        growing = [leak for leak in report["leaks"] if leak["growing"]]
        failure = report["last_failure"] or {}
        growing += [site for site in failure.get("sites", []) if site["growing"]]
        functions = {frame["function"] or "" for leak in growing for frame in leak["frames"]}
        if any(not leak["frames"] for leak in growing):
            functions.add("no site")
        warned = any("keeps growing" in warning for warning in report["warnings"])
        if not self.grows_in and (growing or warned):
            yield f"false growth: {sorted(functions)}, {report['warnings']}"
        if self.grows_in and not any(self.grows_in in f for f in functions):
            yield f"missed leak: {sorted(functions)}"
        if self.verdict == "leak" and not warned:
            yield "no warning"
        if failure.get("verdict", "") != self.verdict:
            yield f"wrong verdict: {failure.get('verdict')}"
        if failure.get("recovered", False) != bool(self.recovered):
            yield f"recovered: {failure.get('recovered')}"


def jobs():
    with (FOLDER / "answers.csv").open() as answers:
        return [Job(**row) for row in csv.DictReader(answers)]
