"""Products large enough for the largest tiles, and on NVIDIA for tensor cores in each layout of their operands."""

import math

from data import integers, normal, sprinkled, uniform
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
for dtype, channels in (("f32", 33), ("f16", 43)):
    case(
        f"large_conv_repacked_{dtype}",
        f"x: {dtype}[N, {channels}, H, 29], w: {dtype}[40, {channels}, 3, 3]",
        "conv2d(x, w, stride=[1, 2], padding=1)",
        runtime=[(14, 31)],
        near=64,
    )
# Weights are split ahead. So is an image that has its channels first and run-time sizes.
case(
    "large_conv_from_planes",
    "x: f32[N, 67, 37, 35], w: f32[72, 67, 3, 3]",
    """
    conv2d(x, w, padding=1)
    conv2d(clip(conv2d(sign(x)[:, :64], first, padding=1), -2, 2), second, padding=1)
    """,
    constants="first: f32[72, 64, 3, 3], second: f32[70, 72, 3, 3]",
    runtime=[21],
    fixed=[20],
    near=64,
    x=sprinkled(normal(0, 1), math.inf, 0.00001),
    w=sprinkled(normal(0, 1), math.inf, 0.0001),
    first=integers(-1, 2),
    second=integers(-1, 2),
)
case("large_matmul_wide_tiles", "a: f16[M, 520], b: f16[520, 8200]", "a @ b", runtime=[9, 32, 3100], near=64)
case(
    "large_conv_of_gathered_images",
    "x: f16[9, 32, 20, 20], ids: i32[6], w: f16[40, 32, 3, 3]",
    "conv2d(x[ids], w)",
    ids=integers(0, 9),
    near=64,
)
for dtype in ("f32", "f16"):
    case(
        f"constant_weights_{dtype}",
        f"x: {dtype}[M, 70], ids: i32[5]",
        """
        x @ table.T
        table[ids]
        permute_dims(reshape(x @ heads, [M, 8, 24]), [1, 0, 2])
        """,
        constants=f"table: {dtype}[1001, 70], heads: {dtype}[70, 192]",
        runtime=[1, 1050],
        near=64,
    )
case("constant_rows", "x: f32[70, 300]", "w @ x", constants="w: f32[405, 70]", near=64)

# Small whole numbers keep every sum exact, from one layer to the next.
for dtype in ("f32", "f16"):
    case(
        f"channels_last_{dtype}",
        f"x: {dtype}[N, 3, 40, 38]",
        """
        stem = max_pool2d(relu(conv2d(x, first, stride=2, padding=2)), 3, 2, 1)
        y = clip(conv2d(stem, second, padding=1), -2, 2)
        y = concat([conv2d(y, each, padding=1, groups=64), stem], axis=1)
        conv2d(y, last, stride=2)
        """,
        constants=f"first: {dtype}[64, 3, 5, 5], second: {dtype}[64, 64, 3, 3], each: {dtype}[64, 1, 3, 3], "
        f"last: {dtype}[20, 128, 1, 1]",
        **({"runtime": [1, 25]} if dtype == "f32" else {"fixed": [25]}),
        **dict.fromkeys(["x", "first", "second", "each", "last"], integers(-1, 2)),
    )
case(
    "folded_batch_norm",
    "x: f32[2, 5, 9, 9]",
    "batch_norm(conv2d(x, w, shift), shift, spread, scale, shift)",
    constants="w: f32[18, 5, 3, 3], shift: f32[18], spread: f32[18], scale: f32[18]",
    spread=uniform(0.5, 2),
    near=64,
)

# An infinite weight must not meet the zeros between and around the input's elements.
for name, batch, channels in (("small", 1, 1), ("tiled", 2, 16), ("tensor_cores", 12, 40)):
    case(
        f"absent_products_{name}",
        f"x: f32[{batch}, {channels}, 10, 10], w: f32[{channels}, {channels}, 3, 3], "
        f"g: f32[{batch}, {channels}, 21, 21]",
        """
        y = conv_transpose2d(x, w, stride=2)
        y
        grad(sum(conv2d(g, w, stride=2) * x), g)  =>  y
        grad(sum(y * g), w)  =>  einsum("nfhwij,nchw->cfij", windows(g, 3, 2, 0, 1), x)
        """,
        x=integers(1, 4),
        w=sprinkled(integers(1, 4), math.inf, 0.4 / channels),
        g=sprinkled(integers(1, 4), math.inf, 0.005 / batch),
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
# The running maximum stays small, passes the size at which it is no longer a bias, or is huge.
for name, values in (("peaked", normal(0, 3)), ("sharp", normal(0, 9)), ("huge", integers(-2000, 2001))):
    case(
        f"attention_{name}_scores",
        "q: f16[2, 70, 128], k: f16[2, 300, 128], v: f16[2, 300, 128]",
        f"{ATTENTION}(q, k, v)  # atol=4e-3",
        q=values,
        k=values,
    )
case(
    "attention_rising_scores",
    "q: f16[2, 70, 64], k: f16[2, 700, 64], v: f16[2, 700, 64], bias: f32[700]",
    f"{ATTENTION}(q, k, v, attn_mask=bias)  # atol=2e-3",
    bias=lambda *_: [-1e9] * 200 + [key / 100 for key in range(500)],
)
case(
    "attention_many_queries",
    "q: f32[5, 7, 100, 24], k: f32[5, 7, 77, 24], v: f32[5, 7, 77, 24]",
    f"{ATTENTION}(q, k, v, is_causal=true)  # atol=1e-5",
)
case(
    "small_products_side_by_side",
    "x: f32[4], a: f32[16, 4], b: f32[33, 4], c: f32[33, 33]",
    ["a @ x", "c @ (b @ x) // 2"],
    **dict.fromkeys("xabc", integers(-2, 3)),
)

# Few results of long sums are cut along the depth, which does not divide evenly here.
case(
    "products_cut_along_the_depth",
    "a: f32[2, 20, 6700], b: f32[6700, 17], x: f32[3, 4, 45, 45], g: f32[3, 20, 45, 45], k: f32[20, 4, 3, 3]",
    """
    relu(a @ b)
    a @ w
    astype(a[0], i32) @ astype(b, i32)
    max(abs(a[0, :, :, none] - b), axis=1)
    grad(sum(conv2d(x, k, padding=1) * g), k)  =>  einsum("nchwij,nfhw->fcij", windows(x, 3, 1, 1, 1), g)
    """,
    constants="w: f32[6700, 40]",
    **dict.fromkeys("abxgkw", integers(-3, 4)),
)
case(
    "absent_products_cut_along_the_depth",
    "x: f32[1, 1100, 4, 4], w: f32[1100, 8, 3, 3]",
    "conv_transpose2d(x, w, stride=2)",
    x=integers(1, 4),
    w=sprinkled(integers(1, 4), math.inf, 3e-4),
)
