"""A program under test, bare or preloaded, and what its reports say."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path


class Failure(Exception):
    """A check that did not hold."""


def require(condition, message):
    if not condition:
        raise Failure(message)


class Process:
    """Starts at once. The program answers with lines of the form `RESULT <json>`."""

    def __init__(self, command, library=None, settings=None, time_limit=120):
        self.name = f"{'pooled' if library else 'bare'} {Path(command[0]).name}"
        self._folder = Path(tempfile.mkdtemp())
        environment = os.environ | (settings or {})
        if library:
            environment |= {
                "LD_PRELOAD": str(library),
                "CUDAPOOL_REPORT": f"stderr,{self._folder}/%p.json",
            }
        with (self._folder / "stderr").open("w") as stderr:
            self._process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                errors="replace",
                start_new_session=True,
            )
        self.pid = self._process.pid
        self._stdout = ""
        self._timed_out = False
        self._watchdog = threading.Timer(time_limit, self._end_late)
        self._watchdog.daemon = True
        self._watchdog.start()

    def _end_late(self):
        self._timed_out = True
        os.killpg(self._process.pid, signal.SIGKILL)

    def _wait(self):
        status = self._process.wait()
        self._watchdog.cancel()
        return status

    def output(self):
        return self._stdout + (self._folder / "stderr").read_text(errors="replace")

    def _ending(self, status):
        how = "ran out of time" if self._timed_out else f"ended with status {status}"
        return f"{self.name} {how}\n{self.output()[-3000:]}"

    def send_line(self, text=""):
        self._process.stdin.write(text + "\n")
        self._process.stdin.flush()

    def next_result(self):
        while line := self._process.stdout.readline():
            if line.startswith("RESULT "):
                return json.loads(line.removeprefix("RESULT "))
            self._stdout += line
        raise Failure(f"no result: {self._ending(self._wait())}")

    def finish(self, expected_status=0):
        self._process.stdin.close()
        self._stdout += self._process.stdout.read()
        status = self._wait()
        require(status == expected_status, self._ending(status))

    def result(self):
        value = self.next_result()
        self.finish()
        return value

    def reports(self):
        reports = [json.loads(path.read_text()) for path in self._folder.glob("*.json")]
        require(reports, f"{self.name} left no report\n{self.output()[-3000:]}")
        return reports

    def require_served(self, least, cached_share=0.0, kinds=("device", "async", "pinned")):
        """Checks that the pool saw `least` allocations, and spared the driver that share."""
        reports = self.reports()
        pools = [pool for report in reports for pool in report["pools"] if pool["kind"] in kinds]
        calls = sum(pool["allocations"] for pool in pools)
        driver_calls = sum(pool["driver_allocations"] for pool in pools)
        summary = ", ".join(
            f"{pool['kind']} {pool['allocations']} ({pool['driver_allocations']} to the driver)"
            for pool in pools
        )
        require(calls >= least, f"the pool saw under {least} allocations: {summary}")
        if cached_share:
            require(calls - driver_calls >= cached_share * calls, f"too few were cached: {summary}")
        return summary
