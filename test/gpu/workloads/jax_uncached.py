"""Prints the milliseconds for 200 small steps, once for each line that it is sent."""

import sys
import time

import jax.numpy as jnp

x = jnp.ones(1_000_000)
for _ in sys.stdin:
    start = time.perf_counter()
    for i in range(200):
        float(jnp.abs(jnp.sin(x + i) * x).sum())
    print("RESULT", (time.perf_counter() - start) * 1e3, flush=True)
