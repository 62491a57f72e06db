"""CUDA's calls for the jobs here, as a preloaded library would see them. Sizes are in MiB."""

import ctypes
from ctypes import byref, c_size_t, c_void_p

MIB = 1 << 20
for name in ("libcuda.so.1", "libcudart.so.13"):
    ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
cuda = ctypes.CDLL(None)


def take(size, kind="plain"):
    """Nothing if it fails."""
    block, size = c_void_p(), c_size_t(int(size * MIB))
    if kind == "async":
        status = cuda.cudaMallocAsync(byref(block), size, None)
    else:
        status = cuda.cudaMalloc(byref(block), size)
    return block if status == 0 else None


def free(block, kind="plain"):
    status = cuda.cudaFreeAsync(block, None) if kind == "async" else cuda.cudaFree(block)
    assert status == cuda.cudaDeviceSynchronize() == 0


def use(size, kind="plain", pieces=10):
    """Takes and frees that much. Gives whether it could."""
    blocks = [take(size / pieces, kind) for _ in range(pieces)]
    for block in filter(None, blocks):
        free(block, kind)
    return all(blocks)


def mapping(size):
    """A handle from cuMemCreate, and where it is mapped."""
    cuda.cudaFree(None)
    properties = (ctypes.c_int * 8)(1, 1, 1, 0)
    handle, address, size = c_void_p(), c_void_p(), c_size_t(size * MIB)
    if cuda.cuMemCreate(byref(handle), size, properties, None) != 0:
        return None, None
    cuda.cuMemAddressReserve(byref(address), size, None, None, None)
    assert cuda.cuMemMap(address, size, None, handle, None) == 0
    assert cuda.cuMemSetAccess(address, size, (ctypes.c_int * 3)(1, 0, 3), c_size_t(1)) == 0
    return handle, address


def is_device_memory(address):
    attributes = (ctypes.c_int * 32)()
    return cuda.cudaPointerGetAttributes(attributes, address) == 0 and attributes[:2] == [2, 0]
