"""Sorts arrays of changing size with CuPy's own pool, its async pool or none."""

import sys
import zlib

import cupy
import numpy

if sys.argv[1] == "none":
    cupy.cuda.set_allocator(None)
    cupy.cuda.set_pinned_memory_allocator(None)
elif sys.argv[1] == "async":
    pool = cupy.cuda.MemoryAsyncPool()
    cupy.cuda.set_allocator(pool.malloc)

random = numpy.random.default_rng(0)
checksum = 0
for number in range(100):
    values = cupy.asarray(random.integers(1 << 20, size=50_000 + number % 10 * 20_000))
    checksum = zlib.crc32(cupy.sort(values * 3 + values).get().tobytes(), checksum)

if sys.argv[1] == "async":
    assert values.nbytes <= pool.used_bytes() <= pool.total_bytes()
    del values
    pool.free_all_blocks()
    assert pool.used_bytes() < 50_000 * 8, pool.used_bytes()
print("RESULT", checksum)
