"""What becomes of the files that are already there, and of files that are no input at all."""

import json
import os
import pickle
import resource
import signal
import stat
import struct
import unittest

from rig import BUILD, CUDAPOOL, MIB, STEPS, Case, pooled, unsanitized
from sample_traces import BASE, RMM_HEADER, leaking_snapshot, rmm_row

RUN = (CUDAPOOL, "run", "--report=r.json,r.txt", "--trace=t.trace", "--", STEPS, "keep=1")
# Each is followed by the file to write.
WRITERS = [
    (CUDAPOOL, "report", "in.csv", "--html"),
    (CUDAPOOL, "export", "in.csv", "--to=torch", "-o"),
    (CUDAPOOL, "export", "in.csv", "--to=perfetto", "-o"),
]


class Outputs(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        (self.folder / "in.csv").write_text(RMM_HEADER + rmm_row(0, "allocate", BASE, MIB))

    def contents(self):
        return {name: (self.folder / name).read_bytes() for name in self.files()}

    def mode_of(self, name):
        return stat.S_IMODE((self.folder / name).stat().st_mode)

    def test_no_page_or_export_replaces_a_report_or_a_trace(self):
        self.call(*RUN)
        for name, content in {
            "sorted.json": json.dumps(self.saved(), sort_keys=True).encode("utf-8-sig"),
            "cut.json": (self.folder / "r.json").read_bytes()[:100],
            "log.csv": (self.folder / "in.csv").read_text().encode("utf-16"),
            "snapshot": leaking_snapshot().dumps(),
        }.items():
            (self.folder / name).write_bytes(content)
        (self.folder / "soft").symlink_to("r.json")
        os.link(self.folder / "t.trace", self.folder / "hard")
        before = self.contents()
        for writer in WRITERS:
            for name in before:
                with self.subTest(writer=writer[1:], name=name):
                    done = self.call(*writer, name, status=2)
                    self.assertRegex(done.stderr, f"{name} is .* would be overwritten")
        self.assertEqual(self.contents(), before)

    def test_a_page_spares_reports_that_come_by_a_pattern_a_folder_stdin_or_base(self):
        for rank in (0, 1):
            self.call(STEPS, "keep=1", env=pooled(f"rank{rank}.json"))
        before = self.contents()
        for words in (
            "--html rank*.json",
            ". --html rank0.json",
            "- --html rank0.json < rank0.json",
            "rank1.json --base rank0.json --html rank0.json",
        ):
            self.call("sh", "-c", f'"$0" report {words}', CUDAPOOL, status=2)
        self.assertEqual(self.contents(), before)

    def test_a_run_replaces_its_earlier_files_but_not_what_its_command_names(self):
        self.call(*RUN)
        first = self.saved()["pid"]
        self.call(*RUN[:5], "sh", "-c", '"$0" keep=1', STEPS, "r.json", "t.trace")
        self.assertNotEqual(self.saved()["pid"], first)
        script = self.folder / "job.sh"
        script.write_text(f"{STEPS} keep=1")
        for subcommand in ("run", "compare"):
            for flag in ("--report", "--trace"):
                self.call(CUDAPOOL, subcommand, flag, "./job.sh", "sh", "job.sh", status=2)
        self.assertEqual(script.read_text(), f"{STEPS} keep=1")

    def test_pages_and_exports_replace_each_other_and_keep_the_mode(self):
        (self.folder / "out").write_text("old")
        (self.folder / "out").chmod(0o640)
        for writer in WRITERS * 2:
            before = self.contents()["out"]
            self.call(*writer, "out")
            self.assertNotEqual(self.contents()["out"], before)
            self.assertEqual((self.mode_of("out"), self.files()), (0o640, ["in.csv", "out"]))

    def test_a_failed_write_leaves_the_earlier_file(self):
        def small_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))

        (self.folder / "out").write_text("old")
        before = self.contents()
        for writer in WRITERS:
            self.call(*writer, "out", status=1, preexec_fn=small_disk)
            self.assertEqual(self.contents(), before)

    def test_a_run_keeps_the_mode_of_each_file_that_it_replaces(self):
        names = ("r.json", "r.txt", "t.trace")
        self.call(*RUN)
        self.assertEqual({self.mode_of(name) for name in names}, {0o644})
        for mode in (0o600, 0o664):
            for name in names:
                (self.folder / name).chmod(mode)
            self.call(*RUN)
            self.assertEqual({self.mode_of(name) for name in names}, {mode})

    def test_the_second_process_of_a_run_is_as_private_as_the_first(self):
        (self.folder / "r.json").touch(0o600)
        self.call("sh", "-c", '"$0" keep=1; "$0" keep=2', STEPS, env=pooled("r.json"))
        self.assertEqual([self.mode_of(p.name) for p in self.folder.glob("r.*")], [0o600] * 2)

    def test_a_draft_is_private_from_its_creation(self):
        (self.folder / "r.json").touch(0o600)
        (self.folder / "out").touch(0o600)
        # With changes of mode made void, a file shows the one that it was created with.
        void = {"LD_PRELOAD": str(BUILD / "test/cli/libno_chmod.so")}
        self.call(*RUN, env=void)
        self.call(*WRITERS[0], "out", env=void)
        self.assertTrue(self.saved()["complete"])
        self.assertEqual((self.mode_of("r.json"), self.mode_of("out")), (0o600, 0o600))

    def test_an_access_list_is_kept(self):
        # The owner may write, user 12345 may read, and the owning group may not.
        entries = ((1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1))
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        (self.folder / "r.json").touch()
        try:
            os.setxattr(self.folder / "r.json", "system.posix_acl_access", acl)
        except OSError:
            self.skipTest("this file system has no access lists")
        self.call(*RUN)
        self.assertEqual(os.getxattr(self.folder / "r.json", "system.posix_acl_access"), acl)

    def test_links_to_files_that_are_not_there_yet_are_followed(self):
        (self.folder / "deep").mkdir()
        names = ("r.json", "t.trace", "out")
        for name in names:
            (self.folder / name).symlink_to(f"deep/{name}.link")
            (self.folder / f"deep/{name}.link").symlink_to(name)
        self.call(*RUN)
        self.call(*WRITERS[0], "out")
        for name in names:
            self.assertTrue((self.folder / name).is_symlink())
            self.assertGreater((self.folder / "deep" / name).stat().st_size, 0)

    def test_a_loop_of_links_is_named_and_left(self):
        (self.folder / "r.json").symlink_to("r.json")
        for done in (self.call(*RUN), self.call(*WRITERS[0], "r.json", status=1)):
            self.assertIn("Too many levels", done.stderr)
        self.assertTrue((self.folder / "r.json").is_symlink())


class Unrelated(Case):
    def refusal(self, content, *command, room=48 * MIB):
        def little_memory():
            resource.setrlimit(resource.RLIMIT_DATA, (room, room))

        (self.folder / "big").write_bytes(content)
        return self.call(CUDAPOOL, *command, "big", status=1, preexec_fn=little_memory).stderr

    @unsanitized("its shadow memory exceeds the limit")
    def test_large_files_of_other_kinds_are_refused_in_little_memory(self):
        records = b'{"format":1,"b":[]},' * 3_000_000
        for content, cause in (
            (b"[" + records + b"0]", "not a cudapool"),
            (b'{"rows":[' + records + b"0]}", "not a cudapool"),
            (b'{"text":"' + b"x" * 60 * MIB + b'"}', "not a cudapool"),
            (b"a,b,c\n" * 10_000_000, "not a cudapool"),
            (pickle.dumps([[] for _ in range(2_000_000)]), "not a PyTorch memory snapshot"),
        ):
            for command in ("report", "replay", "tune"):
                with self.subTest(start=content[:12], command=command):
                    self.assertIn(cause, self.refusal(content, command))

    @unsanitized("its shadow memory exceeds the limit")
    def test_a_file_that_only_starts_as_a_report_is_not_parsed(self):
        start = b'{"format":1,"complete":true,"pools":['
        self.assertIn("too large", self.refusal(start + b" " * 64 * MIB, "report"))
        dense = start + b"{}," * 20_000_000 + b"{}]}"
        self.assertIn("too many values", self.refusal(dense, "report", room=96 * MIB))

    @unsanitized("this one file would take longer than all the others")
    def test_a_large_report_is_read_whole(self):
        self.call(STEPS, "keep=1", env=pooled("r.json"))
        report = self.saved()
        report["leaks"] *= 20_000
        text = json.dumps(report, sort_keys=True, separators=(",", ":"))
        self.assertGreater(len(text), 4 * MIB)
        self.assertEqual(len(self.json_of("report", "-", input=text)["leaks"]), 20_000)


if __name__ == "__main__":
    unittest.main()
