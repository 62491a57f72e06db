"""The linter of layers refuses what it should."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LINTER = Path(__file__).resolve().parents[2] / "scripts/layers.py"


def passes(file, include):
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, file)
        path.parent.mkdir(parents=True)
        path.write_text(f"#include {include}\n")
        done = subprocess.run([sys.executable, LINTER, root], capture_output=True, check=False)
        assert not done.stderr, done.stderr
        return done.returncode == 0


class Layers(unittest.TestCase):
    def test_an_include_may_go_down(self):
        self.assertTrue(passes("allocator/pool/a.hpp", '"allocator/heap/arena.hpp"'))
        self.assertTrue(passes("shim/driver/a.cpp", "<cuda.h>"))

    def test_it_may_not_go_up_or_across(self):
        for file, include in [
            ("allocator/heap/a.hpp", '"allocator/pool/pool.hpp"'),
            ("allocator/heap/a.hpp", "<allocator/pool/pool.hpp>"),
            ("allocator/heap/a.hpp", '"allocator/heap/../pool/pool.hpp"'),
            ("allocator/pool/a.cpp", "<cuda.h>"),
            ("shim/observe/a.cpp", '"shim/process/process.hpp"'),
            ("shim/entry/a.cpp", '"tools/replay/replay.hpp"'),
            ("test/sim/a.cpp", '"tools/replay/card_model.hpp"'),
            ("allocator/pool/a.cpp", '"profile/ledger/ledger.hpp"'),
            ("profile/verdicts/a.cpp", '"report/model/report.hpp"'),
            ("profile/ledger/a.cpp", "<cuda.h>"),
            ("shim/serve/a.cpp", '"shim/hooks/device.hpp"'),
            ("shim/observe/a.cpp", '"shim/frameworks/pytorch.hpp"'),
            ("tools/merge/a.cpp", '"tools/command/subcommand.hpp"'),
            ("allocator/extras/a.cpp", "<map>"),
        ]:
            with self.subTest(file=file, include=include):
                self.assertFalse(passes(file, include))


if __name__ == "__main__":
    unittest.main()
