"""Evaluates each line of stdin with the names of gpu.py, and prints the result."""

import os
import sys

import gpu

if "late" not in sys.argv:
    gpu.cuda.cudaFree(None)
print("ready", flush=True)
for line in sys.stdin:
    print(eval(line, vars(gpu) | {"os": os}), flush=True)
