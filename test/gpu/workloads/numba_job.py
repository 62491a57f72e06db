"""Runs a Numba kernel on new arrays, and on views into them."""

import zlib

import numpy

# numba-cuda 0.30 refers to this name, which NumPy 2.5 no longer has.
if not hasattr(numpy, "row_stack"):
    numpy.row_stack = lambda arrays: numpy.vstack(arrays)

from numba import cuda  # noqa: E402


@cuda.jit
def stir(source, target):
    index = cuda.grid(1)
    if index < source.size:
        target[index] = source[index] * 31 + index


random = numpy.random.default_rng(0)
checksum = 0
for number in range(150):
    source = cuda.to_device(random.integers(1 << 20, size=100_000 + number % 10 * 20_000))[1000:]
    target = cuda.device_array(source.size, numpy.int64)
    stir[source.size // 256 + 1, 256](source, target)
    checksum = zlib.crc32(target.copy_to_host().tobytes(), checksum)
print("RESULT", checksum)
