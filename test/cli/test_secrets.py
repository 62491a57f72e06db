"""No credential on a command line reaches anything that cudapool writes or prints."""

import json
import unittest

from rig import CUDAPOOL, STEPS, Case, pooled

SECRET = "hunter2"
WORDS = ("keep=4", f"ignore=--token={SECRET}", f"ignore=db://me:{SECRET}@host")
SHOWN = [STEPS, "keep=4", "ignore=--token=***", "ignore=db://me:***@host"]


class Secrets(Case):
    def printed(self, *arguments, **more):
        done = self.call(CUDAPOOL, *arguments, **more)
        self.assertNotIn(SECRET, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def assert_clean(self, *names):
        for name in names:
            self.assertNotIn(SECRET.encode(), (self.folder / name).read_bytes(), name)

    def test_a_run_writes_none(self):
        self.printed("run", "--report=stderr,r.json,r.txt", "--trace=t", STEPS, *WORDS)
        self.assert_clean("r.json", "r.txt", "t")
        self.assertEqual(self.saved()["command"], SHOWN)
        self.printed("compare", "--runs=1", "--json", STEPS, *WORDS)

    def test_live_figures_have_none(self):
        process = self.start(STEPS, *WORDS, "say=", "wait", env=pooled("off"))
        self.assertEqual(self.until_published(process)["command"][:4], SHOWN)
        self.printed("top", "--json", str(process.pid))
        metrics = self.printed("top", "--prometheus", str(process.pid))
        self.assertIn(f'command="{STEPS}"', metrics)

    def test_a_file_that_holds_one_is_shown_without_it(self):
        stand_in = f"--other={SECRET}"
        self.call(
            CUDAPOOL, "run", "--report=r.json", "--trace=t", STEPS, "keep=4", "ignore=" + stand_in
        )
        for name in ("r.json", "t"):
            file = self.folder / name
            file.write_bytes(file.read_bytes().replace(b"--other=", b"--token="))
            shown = json.loads(self.printed("report", name, "--json", "--html=page.html"))
            self.assertEqual(shown["command"], SHOWN[:3])
            self.assert_clean("page.html")
        self.printed("report", "r.json", "t", "--json")
        for viewer in ("torch", "perfetto"):
            self.printed("export", "t", "--to", viewer, "-o", viewer)
            self.assert_clean(viewer)

    def test_messages_have_none(self):
        told = self.printed("run", f"HF_TOKEN={SECRET}", STEPS, status=127)
        self.assertIn("cannot run HF_TOKEN=***", told)
        self.printed("run", f"--token={SECRET}", STEPS, status=2)
        self.printed("doctor", "--api-key", SECRET, status=2)
        failing = ("sh", "-c", 'echo "$2 was refused" >&2; exit 1', "sh", "--password", SECRET)
        self.assertIn("*** was refused", self.printed("compare", *failing, status=1))
        (self.folder / "cut.json").write_text(f'{{"command": ["--token", "{SECRET}')
        self.assertIn("not valid JSON", self.printed("report", "cut.json", status=1))


if __name__ == "__main__":
    unittest.main()
