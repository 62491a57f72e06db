"""Runs a compiled JAX function on new arrays. Integers keep autotuning out of the result."""

import zlib

import jax
import jax.numpy as jnp
import numpy

assert jax.default_backend() == "gpu", jax.default_backend()


@jax.jit
def stir(values):
    return jnp.cumsum(jnp.sort(values * 3 + 1))


random = numpy.random.default_rng(0)
checksum = 0
for number in range(100):
    values = jnp.asarray(random.integers(1000, size=100_000 << number % 2, dtype=numpy.int32))
    checksum = zlib.crc32(numpy.asarray(stir(values)).tobytes(), checksum)
print("RESULT", checksum)
