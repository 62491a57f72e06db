"""CuPy. usage: arrays.py JOB"""

import collections
import random
import sys

import cupy


def few_small_arrays():
    recent = collections.deque(maxlen=8)
    for _ in range(3000):
        recent.append(cupy.ones(random.randint(1, 100_000), "f"))
    return recent


def relax(grid):
    return (grid + cupy.roll(grid, 1)) / 2


def solver_with_no_pool():
    cupy.cuda.set_allocator(None)
    grid = cupy.ones(1 << 20, "f")
    for _ in range(300):
        grid = relax(grid)
    return grid


def keeps_each_grid():
    grids = [cupy.ones(1 << 22, "f")]
    for _ in range(400):
        grids.append(relax(grids[-1]))


def keeps_grids_with_no_pool():
    cupy.cuda.set_allocator(None)
    grids, sums = [cupy.ones(1 << 18, "f")], []
    for _ in range(200):
        grids.append(relax(grids[-1]))
        sums.append(grids[-1].cumsum())
    return grids, sums


def all_pairs():
    points = cupy.ones(14_000, "f")
    return cupy.sqrt((points[:, None] - points[None]) ** 2 + 1).astype("d")


# What a job returns lives until Python ends, as a script's globals do.
random.seed(1)
kept = globals()[sys.argv[1]]()
