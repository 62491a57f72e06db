"""A job in which one batch is far longer than the others."""

import gpu


def step(length: int) -> None:
    activations = gpu.malloc(length * gpu.MIB)
    gradients = gpu.malloc(length * gpu.MIB)
    gpu.free(gradients)
    gpu.free(activations)


def main() -> None:
    gpu.start()
    weights = gpu.malloc(1024 * gpu.MIB)
    for length in (200, 240, 220, 700, 210, 230):
        step(length)
    gpu.free(weights)
    print("finished")


main()
