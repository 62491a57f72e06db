"""Uses a share of the card for each of five requests, and frees it in between.

usage: tenant.py PERCENT [stay|hold]
With `stay` it then sleeps for ten minutes. With `hold` it sleeps in the middle of a request.
"""

import sys
import time

import gpu


def main() -> None:
    gpu.start()
    size = gpu.card_size() * int(sys.argv[1]) // 100
    for _ in range(5):
        gpu.free(gpu.malloc(size))
    if "hold" in sys.argv:
        gpu.malloc(size)
    print("work done", flush=True)
    if len(sys.argv) > 2:
        time.sleep(600)


main()
