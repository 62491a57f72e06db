"""usage: test_roles.py INTERPRETER. What a real PyTorch's tensors are, and the advice."""

import json
import pickle
import unittest
from concurrent.futures import ThreadPoolExecutor

from interpreters import HERE, ON_GPU, PYTHON, Scripted, environment, main
from rig import CUDAPOOL, MIB

LIMIT = {"CUDAPOOL_LIMIT": "200M"}


class Roles(Scripted):
    def train(self, status=0, **job):
        words = (f"{name}={value}" for name, value in job.items())
        return self.script("training.py", *words, status=status, CUDAPOOL_TRACE="t", **LIMIT)

    def remedy(self, **job):
        remedy = self.train(status=1, **job)["last_failure"]["remedy"]
        self.assertIn(remedy, self.done.stderr)
        return remedy

    def test_the_peak_has_the_true_sizes_in_the_report_and_in_the_trace(self):
        report = self.train(width=2048, rows=4096)
        true = json.loads(self.done.stdout)
        for each in (report, self.json_of("report", "t")):
            (tensors,) = each["frameworks"]
            roles = tensors["roles"]
            self.assertEqual({name: roles[name] for name in true}, true)
            self.assertAlmostEqual(roles["activations"], 8 * 2 * 2 * MIB, delta=4 * MIB)
            self.assertEqual(sum(roles.values()), tensors["peak_live_bytes"])
        self.assertRegex(self.done.stderr, "The tensors: .* activations, 16.0 MiB optimizer")

    def test_a_line_that_holds_most_is_split_by_layer_and_keeps_the_frames_of_packages(self):
        failure = self.train(status=1, rows=32768)["last_failure"]
        layers = {site["module"] for site in failure["sites"][:2]}
        self.assertEqual(layers, {"layers.*.first", "layers.*.second"})
        self.assertRegex(self.done.stderr, r"layers\.\*\.first: forward \(activation.py:\d+\) < ")
        self.assertIn("kept by the autograd graph under x in ", self.done.stderr)
        self.assertTrue(failure["sites"][0]["stack"][0]["file"].endswith("activation.py"))
        self.call(CUDAPOOL, "export", "t", "--to=torch", "-o", "out")
        self.assertIn("activation.py", str(pickle.loads((self.folder / "out").read_bytes())))

    def test_two_layers_on_one_line_go_by_the_module_that_holds_both(self):
        failure = self.train(status=1, rows=32768, twins=1)["last_failure"]
        self.assertEqual(failure["sites"][0]["module"], "layers.*")

    def test_each_advice_on_activations_works(self):
        remedy = self.remedy(rows=24576)
        self.assertRegex(remedy, r"^Activations .*half the batch.*checkpointing.*no_grad\(\)")
        self.train(rows=24576 // 2)
        self.train(rows=24576, checkpoints=1)
        self.train(rows=24576, trains=0, grad=0)

    def test_nothing_is_advised_where_the_request_outweighs_every_role(self):
        self.assertEqual(self.remedy(rows=1 << 20), "")

    def test_a_lower_precision_makes_the_weights_fit(self):
        job = {"width": 65536, "trains": 0}
        self.assertRegex(self.remedy(**job), "^Weights .*bfloat16")
        self.train(bfloat16=1, **job)

    @unittest.skipIf(ON_GPU, "two ranks need two GPUs")
    def test_sharding_or_a_lower_precision_makes_the_optimizer_fit(self):
        job = {"width": 6144, "depth": 18}
        self.assertRegex(self.remedy(**job), "^The optimizer's state .*sharding.*lower precision")
        self.train(bfloat16=1, **job)

        def rank(number):
            words = (f"{k}={v}" for k, v in (job | {"rank": number, "ranks": 2}).items())
            env = environment() | LIMIT | {"GLOO_SOCKET_IFNAME": "lo"}
            self.call(PYTHON, HERE / "training.py", *words, env=env)

        with ThreadPoolExecutor(2) as ranks:
            list(ranks.map(rank, range(2)))


if __name__ == "__main__":
    main()
