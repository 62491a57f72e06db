"""usage: cupy_leak.py STEPS leaking|healthy. Smooths an image, and may keep each result."""

import sys

import cupy


def smooth(image):
    return (image + cupy.roll(image, 1, 0) + cupy.roll(image, 1, 1)) / 3


image, history = cupy.ones((1024, 1024), dtype=cupy.float32), []
for _ in range(int(sys.argv[1])):
    image = smooth(image)
    if sys.argv[2] == "leaking":
        history.append(cupy.stack([image, image]))  # site: leak
print("RESULT", float(image.sum()))
