"""`write FILE` saves a random image as a TGA file; `check FILE` holds a PNG against that image graded in NumPy."""

import struct
import sys
from pathlib import Path

import numpy as np
from png import read_png

HEIGHT, WIDTH = 37, 61
IMAGE = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8)


def graded_colours():
    rgb = IMAGE[..., :3] / 255
    luma = rgb @ [[0.2126], [0.7152], [0.0722]]
    c = np.clip(luma + (rgb - luma) * 1.35, 0, 1)
    c = np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4) * [1.12, 1.0, 0.84] * 0.8
    c = 1.25 * c * (c + 0.1) / (c * (c + 0.3) + 0.2)
    return 255 * np.where(c <= 0.0031308, c * 12.92, 1.055 * c ** (1 / 2.4) - 0.055)


command, path = sys.argv[1], Path(sys.argv[2])
if command == "write":
    true_colour, top_row_first = 2, 0x28
    path.write_bytes(
        struct.pack("<2xB9xHHBB", true_colour, WIDTH, HEIGHT, 32, top_row_first) + IMAGE[..., [2, 1, 0, 3]].tobytes()
    )
else:
    result = read_png(path.read_bytes(), *IMAGE.shape)
    np.testing.assert_array_equal(result[..., 3], IMAGE[..., 3])
    np.testing.assert_allclose(result[..., :3], graded_colours(), rtol=0, atol=0.501)
