"""Where reports go, and what hostile text does to them."""

import os
import unittest

from rig import CUDAPOOL, MIB, STEPS, Case, pooled, total


class Destinations(Case):
    def test_paths_expand_from_the_folder_in_which_the_process_started(self):
        env = pooled("%q{JOB}-%r.json, r.txt") | {"JOB": "j9", "SLURM_PROCID": "2"}
        done = self.call(STEPS, "cd=/", "keep=1", env=env)
        self.assertEqual(done.stdout + done.stderr, "")
        self.assertEqual(self.files(), ["j9-2.json", "r.txt"])
        self.assertEqual(self.saved("j9-2.json")["rank"], 2)
        self.assertIn("Never freed: 1.00 MiB", (self.folder / "r.txt").read_text())

    def test_processes_of_one_run_keep_their_files_and_the_next_run_replaces_the_first(self):
        for script in ('"$0" keep=1 & "$0" keep=2 & wait; "$0" keep=4', '"$0" keep=8; true'):
            self.call("sh", "-c", script, STEPS, env=pooled("r.json"))
            sizes = [total(self.saved(name), "live_bytes") // MIB for name in self.files()]
            self.assertEqual(len(set(sizes)), 3)
        self.assertEqual(total(self.saved(), "live_bytes"), 8 * MIB)

    def test_a_process_that_writes_within_a_tick_of_the_runs_start_keeps_its_file(self):
        for run in range(100):
            self.call("sh", "-c", '"$0" keep=1; "$0" keep=2', STEPS, env=pooled(f"{run}-r.json"))
        self.assertEqual(len(self.files()), 200)

    def test_a_rank_that_starts_after_another_has_ended_does_not_replace_its_file(self):
        rank = 'PMI_SIZE=2 PMI_RANK={} "$0" run --report r.json "$1" keep=1; sleep 0.05; '
        self.call("sh", "-c", rank.format(0) + rank.format(1), CUDAPOOL, STEPS)
        self.assertEqual(sorted(self.saved(name)["rank"] for name in self.files()), [0, 1])

    def test_a_link_is_written_through(self):
        (self.folder / "real.json").touch()
        (self.folder / "r.json").symlink_to("real.json")
        self.call(STEPS, "keep=1", env=pooled("r.json"))
        self.assertTrue(self.saved("real.json")["complete"])

    def test_a_process_that_allocates_nothing_prints_and_writes_nothing(self):
        done = self.call(STEPS, "stream", "_exit=0", env=pooled("r.json,stderr"))
        self.assertEqual((done.stderr, self.files()), ("", []))

    def test_a_bad_value_gets_one_line_and_the_program_runs(self):
        done = self.call(STEPS, "keep=1", env=pooled("off") | {"CUDAPOOL_LIMIT": "8"})
        self.assertRegex(done.stderr, r"\Acudapool: CUDAPOOL_LIMIT=8 is not valid.*none\n\Z")

    def test_the_map_is_ascii_unless_the_locale_is_utf8(self):
        utf8 = pooled() | {"LANG": "en_US.UTF-8"}
        self.assertIn("█", self.call(STEPS, "keep=64", env=utf8).stderr)
        self.assertTrue(self.call(STEPS, "keep=64", env=utf8 | {"LC_ALL": "C"}).stderr.isascii())

    def test_hostile_names_and_arguments_leave_the_json_valid_and_the_terminal_unharmed(self):
        valid = 'a"b\\\x1b[2J\n\x9b\x07z'
        name = os.fsdecode(valid.encode() + b"\xff")
        (self.folder / name).symlink_to(STEPS)
        report = f"stderr,{name}.json,absent/{name}"
        ran = self.call(
            CUDAPOOL, "run", "--report", report, f"./{name}", f"ignore={name}", "keep=1"
        )
        command = self.saved(f"{name}.json")["command"]
        self.assertEqual(command, [f"./{valid}\ufffd", f"ignore={valid}\ufffd", "keep=1"])
        self.assertIn(r"\x1b[2J\x0a", ran.stderr)

        process = self.start(f"./{name}", "keep=1", "say=", "wait", env=pooled("off"))
        for done in (
            ran,
            self.call(CUDAPOOL, "report", f"{name}.json"),
            self.call(CUDAPOOL, "report", f"{name}.json", "--json"),
            self.call(CUDAPOOL, "report", f"{name}.absent", status=1),
            self.call(CUDAPOOL, "report", f"--{name}", status=2),
            self.call(CUDAPOOL, "run", f"./{name}.absent", status=127),
            self.call(CUDAPOOL, "top", str(process.pid)),
            self.call(CUDAPOOL, "doctor", env={"CUDAPOOL_FREE": name}, status=1),
        ):
            self.assert_harmless(done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
