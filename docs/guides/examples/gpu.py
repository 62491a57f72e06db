"""The few CUDA calls that the examples make. They need the driver and nothing else."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
OUT_OF_MEMORY = 2

driver = ctypes.CDLL("libcuda.so.1")


def check(status: int) -> None:
    if status == OUT_OF_MEMORY:
        sys.exit("CUDA error: out of memory")
    if status != 0:
        sys.exit(f"CUDA error {status}")


def start() -> None:
    context = c_void_p()
    check(driver.cuInit(0))
    check(driver.cuDevicePrimaryCtxRetain(byref(context), 0))
    check(driver.cuCtxSetCurrent(context))


def malloc(size: int) -> int:
    address = c_uint64()
    check(driver.cuMemAlloc_v2(byref(address), c_size_t(size)))
    return address.value


def free(address: int) -> None:
    check(driver.cuMemFree_v2(c_uint64(address)))


def fill(address: int, value: int, size: int) -> None:
    check(driver.cuMemsetD8_v2(c_uint64(address), value, c_size_t(size)))


def first_byte(address: int) -> int:
    value = ctypes.c_uint8()
    check(driver.cuMemcpyDtoH_v2(byref(value), c_uint64(address), c_size_t(1)))
    return value.value


def card_size() -> int:
    available, total = c_size_t(), c_size_t()
    check(driver.cuMemGetInfo_v2(byref(available), byref(total)))
    return total.value
