"""Makes and drops arrays in a framework: dropping_job.py FRAMEWORK ROUNDS BYTES [STATEMENT...].

The statements run once the framework is imported.
"""

import ctypes
import gc
import os
import sys

import numpy

framework, rounds, size, *statements = sys.argv[1:]
values = numpy.ones(int(size) // 4, numpy.int32)

if framework == "PyTorch":
    import torch

    def round_trip():
        return torch.from_numpy(values).cuda().cpu().numpy()

elif framework == "CuPy":
    import cupy

    def round_trip():
        return cupy.asarray(values).get()

elif framework == "Numba":
    # numba-cuda 0.30 refers to this name, which NumPy 2.5 no longer has.
    if not hasattr(numpy, "row_stack"):
        numpy.row_stack = lambda arrays: numpy.vstack(arrays)
    from numba import cuda

    def round_trip():
        return cuda.to_device(values).copy_to_host()

else:
    import jax

    assert jax.default_backend() == "gpu", jax.default_backend()

    def round_trip():
        return numpy.asarray(jax.numpy.asarray(values) * 1)


for statement in statements:
    exec(statement)
# The collections below then pass over all that the imports made.
gc.freeze()
total = 0
for _ in range(int(rounds)):
    total += int(round_trip().sum())
    gc.collect()
print("RESULT", total, flush=True)
# An orderly end would empty some of the caches, and _exit doesn't wait long for symbols.
ctypes.CDLL(None).cudapool_write_report(None)
os._exit(0)
