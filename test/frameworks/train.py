"""usage: train.py SCENE. Jobs for PyTorch's allocator, or for its stand-in."""

import ctypes
import json
import os
import signal
import sys
import time
from pathlib import Path

import torch
from torch import Tensor, autograd

model = [Tensor(2) for _ in range(20)]  # site: model
history = []


def step():
    activations = [Tensor(4) for _ in range(5)]  # site: activations
    gradient = autograd.backward(30)  # site: backward
    del activations, gradient


def validate(results):
    results.append(Tensor(6))  # site: leak


def healthy():
    for _ in range(200):
        step()
    torch.native.make_host_tensor(1 << 30)


def leaking(steps=100, results=history):
    for _ in range(steps):
        step()
        validate(results)  # site: caller


def dropped():
    leaking(results=[])


def evaluated():
    healthy()
    predictions = [Tensor(1) for _ in range(50)]
    del predictions


def endless():
    leaking(10_000)


def killed():
    leaking()
    time.sleep(1)
    # A report that is slow to write, as under a sanitizer, is written less often.
    while "ASAN_OPTIONS" in os.environ and '"blocks": 100,' not in Path("r.json").read_text():
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGKILL)


def ragged():
    Tensor(400)
    history.append(Tensor(10))
    Tensor(700)  # site: ragged


def scattered():
    """Every page of expandable segments would keep a tensor too."""
    tensors = [Tensor(5) for _ in range(180)]
    history.extend(tensors[::4])
    del tensors
    Tensor(300)


def too_large():
    history.append(Tensor(600))
    Tensor(600)


def large_model():
    # PyTorch packs smaller layers into segments of 20 MiB, and strands what is left of each.
    torch._apply(1000, 10)


def recovering():
    Tensor(600)
    Tensor(700)
    Tensor(3000, torch.native.make_largest_tensor)


def caught():
    try:
        too_large()
    except MemoryError:
        Tensor(1)


def through_cupy():
    cupy = ctypes.CDLL(sys.argv[2])
    for _ in range(8):
        cupy.make_table()
    for _ in range(100):
        cupy.make_table()  # site: cupy


def cupy_with_no_pool():
    cupy = ctypes.CDLL(sys.argv[2])
    cupy.make_table()  # site: grid
    cupy.make_table()  # site: mask
    for _ in range(100):
        cupy.use_scratch()


def serving():
    Tensor(600)
    print("ready", flush=True)
    sys.stdin.read()


class Buffer:
    runtime = ctypes.CDLL("libcudart.so.13")
    malloc = ctypes.CDLL(None).cudaMalloc
    free = ctypes.CDLL(None).cudaFree

    def __init__(self):
        self.address = ctypes.c_void_p()
        self.malloc(ctypes.byref(self.address), ctypes.c_size_t(4 << 20))

    def __del__(self):
        self.free(self.address)


def own_buffers():
    model.clear()
    history.extend(Buffer() for _ in range(int(sys.argv[2])))


try:
    globals()[sys.argv[1]]()
finally:
    profile = ("reports", "failures", "peak")
    print(json.dumps({key: getattr(torch.native, f"profiled_{key}")() for key in profile}))
