"""Trains a transformer on short batches, one long one, and short ones again."""

import json
import os
import time
from statistics import median

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch

torch.manual_seed(0)
torch.use_deterministic_algorithms(True)
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, dropout=0.0, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
losses = []


def step(length):
    start = time.perf_counter()
    batch = torch.randn(32, length, 1024, device="cuda", dtype=torch.bfloat16)
    optimizer.zero_grad()
    loss = (model(batch).float() - batch.float().roll(1, 1)).square().mean()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
    return time.perf_counter() - start


before = [step(512) for _ in range(12)][3:]
spike = step(1024)
after = [step(512) for _ in range(12)][3:]
seconds = {"before": median(before), "spike": spike, "after": median(after)}
print("RESULT", json.dumps({"losses": losses, "seconds": seconds}), flush=True)
