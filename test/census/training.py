"""usage: training.py [NAME=NUMBER...]. Trains, and prints the true sizes of two roles."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import distributed, nn
from torch.utils.checkpoint import checkpoint

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
usual = {"width": 128, "depth": 8, "rows": 64, "checkpoints": 0, "trains": 1, "bfloat16": 0}
usual |= {"grad": 1, "rank": 0, "ranks": 1, "twins": 0}
job = SimpleNamespace(**usual | {k: int(v) for k, v in (word.split("=") for word in sys.argv[1:])})
kind = {"device": DEVICE, "dtype": torch.bfloat16 if job.bfloat16 else torch.float32}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(job.width, 128, **kind))
        self.first, self.second = nn.Tanh(), nn.Tanh() if job.twins else nn.Sigmoid()

    def forward(self, x):
        return self.second(self.first(x * self.scale[0]))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(job.depth))

    def forward(self, x):
        for layer in self.layers:
            x = checkpoint(layer, x, use_reentrant=False) if job.checkpoints else layer(x)
        return x


def size_of(tensors):
    return sum(tensor.nbytes for tensor in tensors if tensor.dim())


torch.manual_seed(0)
model = Model()
if job.ranks > 1:
    from torch.distributed.optim import ZeroRedundancyOptimizer

    meeting = Path("meeting").resolve().as_uri()
    distributed.init_process_group("gloo", meeting, rank=job.rank, world_size=job.ranks)
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam, foreach=False)
else:
    optimizer = torch.optim.Adam(model.parameters(), foreach=False)
for _ in range(2):
    optimizer.zero_grad()
    with torch.set_grad_enabled(bool(job.grad)):
        loss = model(torch.ones(job.rows, 128, **kind)).sum()  # site: step
    if job.trains:
        loss.backward()
        optimizer.step()
state = (tensor for each in optimizer.state.values() for tensor in each.values())
print(json.dumps({"weights": size_of(model.parameters()), "optimizer": size_of(state)}))
