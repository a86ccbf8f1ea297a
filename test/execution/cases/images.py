"""Interleaved channels, stencils and small windows, at sizes that end within a vector."""

from data import any_bits, integers
from harness import case

SMALL = integers(-3, 4)

case(
    "channels_of_bytes",
    "top: u8[N, 4], image: u8[N, 3], curve: u8[256]",
    """
    alpha = astype(top[:, 3:], i32)
    astype((top[:, :3] * alpha + image * (255 - alpha) + 127) // 255, u8)
    stack([image[:, 2], top[:, 1] ^ image[:, 0], curve[image[:, 1]]], axis=1)
    """,
    runtime=[1, 2501],
    fixed=[2400],
    top=any_bits,
    image=any_bits,
    curve=any_bits,
)

case(
    "stencils_of_bytes",
    "cells: u8[H, W]",
    """
    x = pad(astype(cells, i32), 1)
    across = x[:, :-2] + 2 * x[:, 1:-1] - x[:, 2:]
    astype(across[:-2] - 3 * across[1:-1] + across[2:], i8)
    cells + roll(cells, 1, axis=0) + roll(cells, -1, axis=1) + roll(cells, 9, axis=1)
    """,
    runtime=[(1, 1), (7, 32), (6, 75), (5, 16500)],
    fixed=[(30, 80)],
    cells=any_bits,
)

case(
    "small_windows",
    "x: f32[2, 3, H, W], w: f32[3, 1, 3, 3], taps: f32[1, 1, 21]",
    """
    conv2d(x, w, padding=1, groups=3)
    max_pool2d(x, 3, stride=2, padding=1)
    conv1d(reshape(x, [6, 1, H * W]), taps)
    """,
    runtime=[(19, 48), (18, 47), (9, 44)],
    fixed=[(37, 45)],
    x=SMALL,
    w=SMALL,
    taps=SMALL,
)

case(
    "division_by_numbers",
    "a: i32[N], b: i8[N], c: u64[N], d: i64[N]",
    "a // 7\na % 1000003\nb // 127\nb % 3\nc // 10\nc % 10\nd // 1000\nd % 1000",
    fixed=[4099],
    a=any_bits,
    b=any_bits,
    c=any_bits,
    d=any_bits,
)
