"""Leaves 600 MiB idle in CuPy's cache, and blocks. Then it gives what that cache holds."""

import sys

import cupy

kept = cupy.arange(1000)
cupy.empty(600 << 20, cupy.uint8)
print("RESULT 0", flush=True)
sys.stdin.readline()
print("RESULT", [cupy.get_default_memory_pool().total_bytes() >> 20, int(kept.sum())])
