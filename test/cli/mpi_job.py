"""A four-rank job under Open MPI, on two simulated cards."""

import shutil
import subprocess
import sys
import unittest

from rig import CUDAPOOL, LIBRARY, MIB, STEPS, Case, total

# Shared memory only, so that the job needs no network.
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none -n 4".split()
MPIRUN += "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split()
JOB = (STEPS, "mpi-init", "gpu-by-rank=2", "churn=10", "keep-by-rank=4", "mpi-finalize")
TWO_CARDS = {"CUDASIM_DEVICES": "2"}


class MpiJob(Case):
    def check_totals(self):
        job = self.json_of("report", ".")
        self.assertEqual([report["rank"] for report in job["processes"]], [0, 1, 2, 3])
        self.assertEqual((total(job, "allocations"), total(job, "frees")), (44, 40))
        cards = [(card["processes"], card["live_bytes"] // MIB) for card in job["cards"]]
        self.assertEqual(cards, [(2, 4 + 12), (2, 8 + 16)])
        self.assertEqual((job["complete"], job["worst_rank"], job["missing_ranks"]), (True, 3, []))

    def test_each_rank_writes_its_report_and_the_merged_totals_are_right(self):
        self.call(*MPIRUN, CUDAPOOL, "run", "--report", "rank%r.json", "--", *JOB, env=TWO_CARDS)
        self.check_totals()
        (self.folder / "rank3.json").unlink()
        self.assertIn("Missing ranks: 3", self.call(CUDAPOOL, "report", ".").stdout)

    def test_ranks_given_one_path_do_not_overwrite_each_other(self):
        exports = ("-x", f"LD_PRELOAD={LIBRARY}", "-x", "CUDAPOOL_REPORT=r.json")
        self.call(*MPIRUN, *exports, *JOB, env=TWO_CARDS)
        self.check_totals()


if __name__ == "__main__":
    version = shutil.which("mpirun") and subprocess.getoutput("mpirun --version")
    if "Open MPI" not in (version or ""):
        print("Open MPI is not installed")
        sys.exit(77)
    unittest.main()
