"""Fills 60% of the card with tensors, empties PyTorch's cache, and waits for a line on stdin."""

import sys

import torch

piece = torch.cuda.mem_get_info()[1] // 100
for _ in range(3):
    tensors = [torch.empty(piece, dtype=torch.uint8, device="cuda") for _ in range(60)]
    del tensors
    torch.cuda.empty_cache()
print("RESULT 0", flush=True)
sys.stdin.readline()
