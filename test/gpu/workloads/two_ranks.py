"""usage: two_ranks.py ddp|fsdp. Trains on two ranks that share one card, over NCCL on loopback."""

import json
import os
import sys
import tempfile

import torch
from torch import distributed, multiprocessing, nn
from torch.distributed.fsdp import FullyShardedDataParallel


def train(rank: int, wrapper: str, meeting: str) -> None:
    os.environ.update(
        # NCCL takes two ranks on one card only if they seem to be on different hosts.
        NCCL_HOSTID=f"rank{rank}",
        NCCL_SOCKET_IFNAME="lo",
        NCCL_NET="Socket",
        NCCL_IB_DISABLE="1",
        NCCL_RAS_ENABLE="0",
        CUBLAS_WORKSPACE_CONFIG=":4096:8",
    )
    torch.use_deterministic_algorithms(True)
    torch.cuda.set_device(0)
    distributed.init_process_group("nccl", f"file://{meeting}", rank=rank, world_size=2)
    torch.manual_seed(0)
    layers = [part for _ in range(4) for part in (nn.Linear(1024, 1024), nn.GELU())]
    wrap = nn.parallel.DistributedDataParallel if wrapper == "ddp" else FullyShardedDataParallel
    model = wrap(nn.Sequential(*layers).cuda())
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    torch.manual_seed(rank + 1)
    losses = []
    for step in range(20):
        batch = torch.randn(64 + 37 * step, 1024).cuda()
        loss = (model(batch) - batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        torch.cuda.empty_cache()
    if rank == 0:
        print("RESULT", json.dumps(losses), flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        multiprocessing.spawn(train, (sys.argv[1], f"{folder}/meeting"), nprocs=2)
