"""Reads the interface of the build in BUILD_ROOT, in one way for record.py and for the test."""

import json
import os

from rig import CUDAPOOL, LIBRARY, Case, pooled

SMALL_CARD = {"CUDASIM_MEMORY": "256M"}
RECORDING = SMALL_CARD | {"CUDAPOOL_STACKS": "all"}


def keys_of(value, path=""):
    """Such as pools[].at_peak.holes. Variables and reports inside other output are not entered."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, path + "[]")}
    if not isinstance(value, dict) or path.endswith("environment"):
        return set()
    if path and "complete" in value:
        return {path + ".complete"}
    paths = {f"{path}.{key}".lstrip("."): item for key, item in value.items()}
    return set(paths).union(*(keys_of(item, key) for key, item in paths.items()))


class Interface(Case):
    """Its folder must hold a release's report.json and run.trace."""

    @property
    def sample(self):
        return os.environ["SAMPLE"]

    def waiting_sample(self):
        """The pid of a process whose figures can be read."""
        pid = str(self.start(self.sample, "wait", env=pooled("off") | SMALL_CARD).pid)
        self.call(CUDAPOOL, "report", "--pid", pid)
        return pid

    def exports(self):
        listing = self.call("nm", "--dynamic", "--defined-only", LIBRARY).stdout
        return {line.split()[-1] for line in listing.splitlines()}

    def json_keys(self):
        """Each as its writer and its path."""
        self.call(self.sample, env=pooled("new.json") | RECORDING)
        (self.folder / "tight.json").write_text(
            json.dumps(self.saved("report.json") | {"leaks": []})
        )
        pid = self.waiting_sample()
        outputs = {
            "library": self.saved("new.json"),
            "top": self.json_of("top", pid),
            "report-merged": self.json_of("report", "report.json", "new.json"),
            "report-base": self.json_of("report", "report.json", "--base", "tight.json"),
            "replay": self.json_of("replay", "run.trace"),
            "tune": self.json_of("tune", "run.trace"),
            "compare": json.loads(
                self.call(
                    CUDAPOOL, "compare", "--json", "--runs=1", self.sample, env=SMALL_CARD
                ).stdout
            ),
        }
        return {f"{writer} {key}" for writer, output in outputs.items() for key in keys_of(output)}
