"""Takes a new buffer for each frame, writes all of it, reads a result and frees it."""

import gpu

FRAME_BYTES = 1 * gpu.MIB


def process(frame: int) -> int:
    image = gpu.malloc(FRAME_BYTES)
    gpu.fill(image, frame % 256, FRAME_BYTES)
    result = gpu.first_byte(image)
    gpu.free(image)
    return result


gpu.start()
print("checksum", sum(process(frame) for frame in range(2000)))
