"""Trains a small network on batches of changing size, eagerly or as a CUDA graph."""

import json
import sys

import torch
from torch import nn

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = nn.Sequential(
    nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 16, 3), nn.Flatten(), nn.Linear(16 * 28 * 28, 10)
).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)


def step(images):
    loss = (model(images) - 1).square().mean()
    loss.backward()
    optimizer.step()
    return loss.detach()


def eager():
    loader = torch.cuda.Stream()
    losses = []
    for number in range(40):
        batch = torch.randn(16 + number % 3 * 24, 3, 32, 32).pin_memory()
        with torch.cuda.stream(loader):
            images = batch.to("cuda", non_blocking=True)
        torch.cuda.current_stream().wait_stream(loader)
        images.record_stream(torch.cuda.current_stream())
        optimizer.zero_grad()
        losses.append(step(images))
        if number % 10 == 9:
            torch.cuda.empty_cache()
    return [loss.item() for loss in losses]


def graphed():
    images = torch.randn(32, 3, 32, 32, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            optimizer.zero_grad()
            step(images)
    torch.cuda.current_stream().wait_stream(side)

    graph = torch.cuda.CUDAGraph()
    optimizer.zero_grad()
    with torch.cuda.graph(graph):
        loss = step(images)
    losses = []
    for number in range(10):
        images.copy_(torch.randn(32, 3, 32, 32))
        bystander = torch.full((1 << 22,), number, device="cuda")
        graph.replay()
        losses.append(loss.item())
        assert bool((bystander == number).all())
        del bystander
        torch.cuda.empty_cache()
    return losses


print("RESULT", json.dumps({"eager": eager, "graphed": graphed}[sys.argv[1]](), allow_nan=False))
