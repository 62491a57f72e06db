"""A Python program with tensors and the other kinds of memory. Its arguments are its steps.

usage: kinds_job.py BUILD_FOLDER STEP[=NUMBER]...
"""

import ctypes
import sys
import time

MIB = 1 << 20
cuda = ctypes.CDLL("libcuda.so.1")
runtime = ctypes.CDLL("libcudart.so.13")
cache = ctypes.CDLL(f"{sys.argv[1]}/test/cli/libc10_cuda.so")
cache.make_tensor.restype = ctypes.c_void_p
kept = []


class Tensor:
    def __init__(self, size):
        self.free = cache.free_tensor
        self.pointer = ctypes.c_void_p(cache.make_tensor(ctypes.c_size_t(size)))
        if not self.pointer:
            sys.exit(91)

    def __del__(self):
        if self.pointer:
            self.free(self.pointer)


def make(call, *arguments):
    handle = ctypes.c_void_p()
    if call(ctypes.byref(handle), *arguments) != 0:
        sys.exit(90)
    return handle


def weights(mebibytes):
    kept.append(Tensor(mebibytes * MIB))


def forward():
    return Tensor(32 * MIB)


def train(steps):
    """Keeps 4 MiB in each step."""
    for _ in range(steps):
        activations = forward()
        kept.append(Tensor(4 * MIB))
        del activations


def ragged(steps):
    """Each batch is too large for the segments of those before it."""
    for step in range(steps):
        batch = [Tensor((24 + 4 * step) * MIB), Tensor(3 * MIB), Tensor(1000)]
        del batch


def churn(count):
    for number in range(0, count, 10):
        batch = [Tensor(512 * (1 + (number + index) * 7919 % 300)) for index in range(10)]
        del batch


def plain(mebibytes):
    make(runtime.cudaMalloc, ctypes.c_size_t(mebibytes * MIB))


def pinned(count):
    """Keeps a page in each step."""
    for _ in range(count):
        make(runtime.cudaMallocHost, ctypes.c_size_t(4096))
        runtime.cudaFree(make(runtime.cudaMalloc, ctypes.c_size_t(100 * MIB)))


def arrays(count):
    """Each has 4 MiB: a million floats."""
    for _ in range(count):
        make(cuda.cuArrayCreate_v2, (ctypes.c_uint64 * 3)(1024, 1024, 0x20 | 1 << 32))


def mapped(mebibytes):
    pinned_on_gpu_0 = (ctypes.c_int * 8)(1, 0, 1, 0)
    make(cuda.cuMemCreate, ctypes.c_size_t(mebibytes * MIB), pinned_on_gpu_0, ctypes.c_uint64(0))


def streams(count):
    for _ in range(count):
        make(runtime.cudaStreamCreate)


def wait(_):
    print(flush=True)
    sys.stdin.read(1)


def pause(_):
    time.sleep(60)


def doze(seconds):
    time.sleep(seconds)


def ignore(_):
    pass


def main():
    runtime.cudaFree(None)
    for argument in sys.argv[2:]:
        step, _, number = argument.partition("=")
        globals()[step](int(number) if number.isdigit() else number)


main()
