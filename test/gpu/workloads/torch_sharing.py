"""Hands CUDA tensors to a spawned process, which checks them and writes back."""

import os
import sys

import torch
import torch.multiprocessing as mp

PATIENCE = 90
# PyTorch takes segments of 2 MiB, of 20 MiB and of the request's own size for these.
LENGTHS = [100, 200_000, 250_000, 250_000, 250_000, 1_000_000, 3_000_000, 3_000_000, 9_000_000]


def pattern(length, seed):
    return torch.arange(length, dtype=torch.int32, device="cuda") + seed * 1000


def holds(tensor, seed):
    return torch.equal(tensor, pattern(len(tensor), seed))


def consume(inbox, outbox):
    kept = []
    while (parcel := inbox.get(timeout=PATIENCE)) is not None:
        # Tensors kept from the last round outlive the parent's references to them.
        right = [holds(tensor, seed + 1) for seed, tensor in kept]
        right += [holds(tensor, seed) for seed, tensor in parcel]
        for index in range(len(parcel)):
            parcel[index][1].add_(1000)
        torch.cuda.synchronize()
        kept = parcel[::4]
        del parcel
        outbox.put(right)


def main():
    if sys.argv[1] == "bare-child":
        os.environ.pop("LD_PRELOAD", None)
    context = mp.get_context("spawn")
    inbox, outbox = context.Queue(), context.Queue()
    child = context.Process(target=consume, args=(inbox, outbox), daemon=True)
    child.start()
    checked = 0
    for turn in range(5):
        seeds = range(turn * 100, turn * 100 + 2 * len(LENGTHS), 2)
        parcel = [
            (seed, pattern(LENGTHS[(seed // 2 + turn) % len(LENGTHS)], seed)) for seed in seeds
        ]
        torch.cuda.synchronize()
        inbox.put(parcel)
        right = outbox.get(timeout=PATIENCE)
        right += [holds(tensor, seed + 1) for seed, tensor in parcel]
        assert all(right), f"turn {turn}: {right}"
        checked += len(right)
        del parcel
        torch.cuda.ipc_collect()
        torch.cuda.empty_cache()
    inbox.put(None)
    child.join(PATIENCE)
    assert child.exitcode == 0, f"the child ended with {child.exitcode}"
    print("RESULT", checked)


if __name__ == "__main__":
    main()
