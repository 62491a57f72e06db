"""usage: spikes.py SCENE [KIND]. Jobs that need more than 1 GiB for a while."""

import ctypes
import sys
import time

import gpu


def spike(kind):
    model = gpu.take(600, kind)
    batch = gpu.take(600, kind)  # site: spike
    assert model and batch and gpu.is_device_memory(ctypes.c_void_p(batch.value + 599 * gpu.MIB))
    assert gpu.cuda.cudaMemset(batch, 7, ctypes.c_size_t(600 * gpu.MIB)) == 0
    time.sleep(0.05)
    gpu.free(batch, kind)
    assert gpu.use(300, kind)


def mapped():
    _, model = gpu.mapping(600)
    handle, batch = gpu.mapping(600)  # site: mapping
    assert model and batch and gpu.is_device_memory(batch)
    descriptor = ctypes.c_int()
    print(gpu.cuda.cuMemExportToShareableHandle(ctypes.byref(descriptor), handle, 1, None))


def shared():
    print(gpu.cuda.cudaIpcGetMemHandle(ctypes.create_string_buffer(64), gpu.take(1200)))


def kernel_on_a_full_card():
    """Its stack is taken at its launch."""
    gpu.take(900)
    gpu.take(200)
    for _ in range(100):
        gpu.take(2)
    gpu.cuda.cudasim_kernel.restype = ctypes.c_void_p
    kernel = ctypes.c_void_p(gpu.cuda.cudasim_kernel(b"big_stack"))
    print(gpu.cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None))


def leak():
    while gpu.take(8):  # site: leak
        gpu.use(1, pieces=3)


def waiting():
    gpu.take(1200)
    print("spilled", flush=True)
    sys.stdin.read()


def training():
    from torch import Tensor

    def step(layers, size):
        activations = [Tensor(size) for _ in range(layers)]  # site: activations
        del activations
        assert gpu.cuda.cudaDeviceSynchronize() == 0  # an async block leaves only once it is idle

    model = Tensor(200)
    for layers, size in [(10, 40)] * 3 + [(10, 100)] + [(10, 40)] * 3:
        step(layers, size)
    del model


globals()[sys.argv[1]](*sys.argv[2:])
