"""`write FILE` saves a random image as a TGA file; `check FILE` holds a PNG against that image graded in NumPy."""

import struct
import sys
import zlib
from pathlib import Path

import numpy as np

HEIGHT, WIDTH = 37, 61
IMAGE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8)


def graded_colours():
    rgb = IMAGE[..., :3] / 255
    luma = rgb @ [[0.2126], [0.7152], [0.0722]]
    c = np.clip(luma + (rgb - luma) * 1.35, 0, 1)
    c = np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4) * [1.12, 1.0, 0.84] * 0.8
    c = 1.25 * c * (c + 0.1) / (c * (c + 0.3) + 0.2)
    return 255 * np.where(c <= 0.0031308, c * 12.92, 1.055 * c ** (1 / 2.4) - 0.055)


def predict(method, left, up, corner):
    nearest = min((left, up, corner), key=lambda value: abs(left + up - corner - value))
    return (0, left, up, (left + up) // 2, nearest)[method]


def read_png(data):
    """Enough for what stb writes: 8-bit RGBA in one chunk."""
    rows = np.frombuffer(zlib.decompressobj().decompress(data.partition(b"IDAT")[2]), np.uint8).reshape(HEIGHT, -1)
    pixels = np.zeros((HEIGHT + 1, WIDTH + 1, 4), int)
    for y, x, c in np.ndindex(HEIGHT, WIDTH, 4):
        guess = predict(rows[y, 0], pixels[y + 1, x, c], pixels[y, x + 1, c], pixels[y, x, c])
        pixels[y + 1, x + 1, c] = (guess + int(rows[y, 1 + 4 * x + c])) % 256
    return pixels[1:, 1:]


command, path = sys.argv[1], Path(sys.argv[2])
if command == "write":
    true_colour, top_row_first = 2, 0x28
    path.write_bytes(
        struct.pack("<2xB9xHHBB", true_colour, WIDTH, HEIGHT, 32, top_row_first) + IMAGE[..., [2, 1, 0, 3]].tobytes()
    )
else:
    result = read_png(path.read_bytes())
    np.testing.assert_array_equal(result[..., 3], IMAGE[..., 3])
    np.testing.assert_allclose(result[..., :3], graded_colours(), rtol=0, atol=0.501)
