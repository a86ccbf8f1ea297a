"""Threefry4x32-20 in NumPy, held against the known-answer vectors of its authors' Random123."""

import numpy as np

ROTATIONS = (10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)
MASK = 0xFFFFFFFF


def threefry(counter, key):
    keys = [*key, 0x1BD11BDA ^ key[0] ^ key[1] ^ key[2] ^ key[3]]
    x = [(word + keys[i]) & MASK for i, word in enumerate(counter)]
    for number in range(20):
        pairs = ((0, 3), (2, 1)) if number % 2 else ((0, 1), (2, 3))
        for (a, b), distance in zip(pairs, ROTATIONS[number % 8], strict=True):
            x[a] = (x[a] + x[b]) & MASK
            x[b] = (x[b] << distance | x[b] >> (32 - distance)) & MASK ^ x[a]
        if number % 4 == 3:
            turn = number // 4 + 1
            x = [(word + keys[(turn + i) % 5] + (turn if i == 3 else 0)) & MASK for i, word in enumerate(x)]
    return x


def stream(seed, call, draw, count):
    blocks = np.arange((count + 3) // 4, dtype=np.int64)
    words = threefry([draw, 0, blocks, 0], [seed & MASK, seed >> 32, call & MASK, call >> 32])
    return np.stack(words, axis=1).ravel()[:count]


assert threefry([0] * 4, [0] * 4) == [0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8]
assert threefry([MASK] * 4, [MASK] * 4) == [0x2A881696, 0x57012287, 0xF6C7446E, 0xA16A6732]
assert threefry([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0, 0x082EFA98, 0xEC4E6C89]) == [
    *(0x59CD1DBB, 0xB8879579, 0x86B5D00C, 0xAC8B6D84)
]
