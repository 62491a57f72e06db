"""Scores frames, and forgets to free a buffer for each dark one. With --fixed it frees them."""

import sys

import gpu


def score(frame: int) -> None:
    image = gpu.malloc(32 * gpu.MIB)
    if frame % 4 == 0:
        brighten()
    gpu.free(image)


def brighten() -> None:
    scratch = gpu.malloc(16 * gpu.MIB)
    if "--fixed" in sys.argv:
        gpu.free(scratch)


def load_table() -> int:
    return gpu.malloc(64 * gpu.MIB)


def main() -> None:
    gpu.start()
    load_table()
    for frame in range(200):
        score(frame)


main()
