"""Products large enough for the largest tiles, and on NVIDIA for tensor cores in each layout of their operands."""

import math

from data import normal, sprinkled
from harness import case

# (M, K, N): aligned with large tiles, ragged, small tiles, and cut along the depth.
SHAPES = [(1408, 64, 1408), (1409, 67, 1411), (200, 2056, 264), (70, 16411, 66)]

case("large_matmul", "a: f32[M, K], b: f32[K, N]", "a @ b", runtime=SHAPES, near=64)
case("large_matmul_f16", "a: f16[M, K], b: f16[K, N]", "a @ b", runtime=SHAPES[:2], fixed=SHAPES[2:], near=64)
for dtype in ("f32", "bf16"):
    case(f"large_matmul_turned_{dtype}", f"a: {dtype}[3, 320, 264], b: {dtype}[328, 320]", "a.mT @ b.T", near=64)
case(
    "large_matmul_infinities",
    "a: f32[512, 256], b: f32[256, 512]",
    "a @ b",
    near=64,
    a=sprinkled(normal(0, 1), math.inf, 0.001),
    b=sprinkled(sprinkled(normal(0, 1), math.nan, 0.0002), 1, 0.2),
)
for dtype, filters in (("f32", 70), ("f16", 40)):
    case(
        f"large_conv_{dtype}",
        f"x: {dtype}[5, 13, 61, 59], w: {dtype}[{filters}, 13, 3, 3]",
        "conv2d(x, w, padding=1)",
        near=64,
    )
case(
    "constant_weights",
    "x: f32[M, 70]",
    ["w = reshape(sin(astype(arange(70 * 45), f32)), [70, 45])", "x @ w"],
    runtime=[50],
    near=64,
)

# The weights are rounded to 16 bits before they meet the values.
ATTENTION = "scaled_dot_product_attention"
case(
    "attention_bf16_long_head",
    "q: bf16[1, 4, L, 128], k: bf16[1, 2, S, 128], v: bf16[1, 2, S, 80]",
    f"{ATTENTION}(q, k, v, is_causal=true, enable_gqa=true)  # atol=2e-2",
    runtime=[(150, 333)],
)
case(
    "attention_by_hand",
    "q: f16[3, 100, 40], k: f16[3, 40, 77], v: f16[3, 77, 40], bias: f16[100, 77]",
    "softmax(q @ k * 0.2 + bias, axis=-1) @ v  # atol=2e-3",
)
