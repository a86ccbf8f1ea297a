"""Reads what stb writes: 8-bit channels in one chunk."""

import zlib

import numpy as np


def predict(method, left, up, corner):
    nearest = min((left, up, corner), key=lambda value: abs(left + up - corner - value))
    return (0, left, up, (left + up) // 2, nearest)[method]


def read_png(data, height, width, channels):
    rows = np.frombuffer(zlib.decompressobj().decompress(data.partition(b"IDAT")[2]), np.uint8).reshape(height, -1)
    pixels = np.zeros((height + 1, width + 1, channels), int)
    for y, x, c in np.ndindex(height, width, channels):
        guess = predict(rows[y, 0], pixels[y + 1, x, c], pixels[y, x + 1, c], pixels[y, x, c])
        pixels[y + 1, x + 1, c] = (guess + int(rows[y, 1 + channels * x + c])) % 256
    return pixels[1:, 1:]
