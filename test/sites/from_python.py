"""Calls the C API through ctypes, in a preloaded Python, and prints what it saw as JSON."""

import ctypes
import json

MIB = 1 << 20
NAMES = (
    "allocations frees failures driver_allocations live_bytes live_blocks peak_live_bytes "
    "reserved_bytes peak_reserved_bytes idle_bytes stranded_bytes holes largest_hole_bytes"
).split()

pool = ctypes.CDLL(None)
pool.cudapool_reserve.argtypes = [ctypes.c_size_t]
pool.cudapool_status_text.restype = ctypes.c_char_p


def stats():
    values = (ctypes.c_uint64 * len(NAMES))()
    assert pool.cudapool_get_stats(0, 0, values, ctypes.c_size_t(ctypes.sizeof(values))) == 0
    return dict(zip(NAMES, values, strict=True))


seen = {"unused": stats(), "reserve": pool.cudapool_reserve(64 * MIB)}
runtime = ctypes.CDLL("libcudart.so.13")
large, small = ctypes.c_void_p(), ctypes.c_void_p()
runtime.cudaMalloc(ctypes.byref(large), ctypes.c_size_t(40 * MIB))
runtime.cudaMalloc(ctypes.byref(small), ctypes.c_size_t(4 * MIB))
runtime.cudaFree(large)
seen["used"] = stats()
pool.cudapool_print_map()
pool.cudapool_reset_peak()
seen["reset"] = stats()
seen["written"] = [pool.cudapool_write_report(path) for path in (b"now.json", b"now.txt", None)]
runtime.cudaFree(small)
pool.cudapool_trim()
seen["trimmed"] = stats()

older = (ctypes.c_uint64 * 2)(7, 7)
pool.cudapool_get_stats(0, 0, older, ctypes.c_size_t(8))
seen["older"] = list(older)
refused = [
    pool.cudapool_reserve(0),
    pool.cudapool_reserve(1 << 60),
    pool.cudapool_get_stats(0, 0, None, ctypes.c_size_t(8)),
    pool.cudapool_get_stats(-1, 0, older, ctypes.c_size_t(8)),
    pool.cudapool_get_stats(0, 4, older, ctypes.c_size_t(8)),
    pool.cudapool_write_report(b"missing/r.json"),
]
seen["refused"] = refused
seen["texts"] = [pool.cudapool_status_text(status).decode() for status in (2, 99)]
print(json.dumps(seen))
