"""Sorting on each of its schedules, and resizing. test/state/distributions.test has multinomial."""

import math

from data import any_bits, edges, integers, ordinary, sprinkled
from harness import case

TIES = integers(-40, 40)
WITH_NAN = sprinkled(ordinary, math.nan, 0.001)

# Both zeros, infinities and NaN, each many times. copysign shows that a zero keeps its own sign.
for dtype in ("f32", "f16", "bf16", "f64"):
    case(
        f"sort_{dtype}",
        f"x: {dtype}[3, 300]",
        ["sort(x)", "argsort(x)", "signbit(sort(x))", "argsort(x, descending=true)"],
        x=edges(0),
    )

case(
    "sort_integers",
    "a: i8[2, 70], b: u16[2, 70], c: i32[2, 70], d: i64[2, 70], e: u64[2, 70], f: bool[2, 70]",
    ["argsort(a)", "sort(b, descending=true)", "sort(c)", "argsort(d)", "sort(e)", "argsort(f, descending=true)"],
    **dict.fromkeys("abcdef", any_bits),
)

case(
    "sort_rows",
    "x: f32[M, N]",
    ["sort(x)", "argsort(x)"],
    runtime=[(0, 5), (3, 0), (5, 1), (300, 7), (9, 100), (3, 2048), (2, 4097), (1, 70001)],
    fixed=[(700, 2), (300, 5), (130, 1024), (1, 1000)],
    x=sprinkled(TIES, math.nan, 0.01),
)

case("sort_long_f32", "x: f32[140000]", ["argsort(x * 2, descending=true)"], x=WITH_NAN)
case("sort_long_i64", "x: i64[2, 9000]", ["sort(x)", "argsort(x)"], x=sprinkled(any_bits, -1, 0.1))
case("sort_long_u8", "x: u8[9000, 3]", ["argsort(x, 0)"], x=any_bits)

case(
    "sort_forms",
    "x: f32[5, 6, 7], y: i32[5, 6, 7]",
    """
    sort(x, 0)
    argsort(y, -2, true)
    sort(x, none)
    take_along_axis(x, argsort(y, 1), 1)
    sort(concat([x, -x], -1))[..., ::2]
    sort(max(x, 0))
    argsort(y[..., :1])
    """,
)

TOP = ["values, positions = topk(x, k)", "values", "positions"]

case(
    "topk_rows",
    "x: f32[M, N], like: u8[K]",
    ["k = K", *TOP],
    runtime=[(2, 9, 0), (0, 9, 2), (4, 9, 9), (3, 1000, 1), (2, 20011, 7), (1, 300000, 1000), (1, 9000, 5000)],
    fixed=[(1, 50257, 50), (3, 50257, 5), (40, 64, 2), (2100, 1000, 5)],
    x=sprinkled(WITH_NAN, 3, 0.002),
)

# The least of each chunk tells nothing when all are equal, and the last chunk is mostly padding.
case(
    "topk_ties",
    "x: i64[2, 16385]",
    """
    topk(x, 9, largest=false)[1]
    topk(astype(x, u8) & 0, 9)[1]
    topk(x * 0 + arange(16385), 40)[1]
    """,
)

case("topk_forms", "x: f16[30, 4]", ["topk(x, 3, 0)[0]", "topk(x, 3, 0)[1]", "topk(x, 1, largest=false)[1]"], x=TIES)
case("topk_too_many", "x: f32[N]", "topk(x, 4)[0]", runtime=[3], error="k is 4, but axis 0 of [3] is shorter")

case(
    "order_gradients",
    "x: f32[M, N], g: f32[M, N]",
    """
    grad(sum(sort(x, 0) * g), x)  =>  take_along_axis(g, argsort(argsort(x, 0), 0), 0)
    grad(sum(topk(x, 3)[0] * g[:, :3]), x)  =>  scatter_add(0 * x, 1, topk(x, 3)[1], g)
    """,
    fixed=[(6, 40)],
    x=integers(0, 9),
)

CERTAIN = [
    "hot = where(x == max(x, 1, keepdims=true), 1e-30, 0)  =>  pass",
    "multinomial(hot, 5, true)  =>  repeat(argmax(x, 1, keepdims=true), 5, 1)",
    "multinomial(hot)  =>  argmax(x, 1, keepdims=true)",
    "sort(multinomial(exp(x), N))  =>  argsort(0 * x)",
]
case("multinomial_certain", "x: f32[M, N]", CERTAIN, fixed=[(4, 37)])
case("multinomial_any_size", "x: f32[2, N]", CERTAIN[:2], runtime=[1, 21])

for name, weights, call in (
    ("negative", [1, -1, 1], "multinomial(x)"),
    ("nan", [1, math.nan, 1], "multinomial(x, 4, true)"),
    ("too_few", [0, 1, 0], "multinomial(x, 2)"),
):
    case(f"multinomial_{name}", "x: f32[3]", call, x=weights, error="or too few are above 0")

case(
    "interpolate_images",
    "x: f32[2, 3, H, W]",
    [
        f'interpolate(x, [9, 5], mode="{mode}"{options})'
        for mode, options in (
            *((mode, "") for mode in ("nearest", "nearest-exact", "bilinear", "bicubic", "area")),
            ("bilinear", ", align_corners=true"),
            ("bicubic", ", align_corners=true"),
            ("bilinear", ", antialias=true"),
            ("bicubic", ", antialias=true"),
        )
    ],
    runtime=[(1, 1), (4, 23), (27, 5)],
    near=8,
)

case(
    "interpolate_forms",
    "x: f32[1, 2, N], v: f16[1, 1, 3, 4, 5], p: u8[1, 2, 5, 4]",
    """
    interpolate(x, scale_factor=1.7, mode="linear")
    interpolate(x, scale_factor=1.7, mode="linear", recompute_scale_factor=true)
    interpolate(x, 1, mode="linear", align_corners=true)
    interpolate(v, scale_factor=[2, 0.5, 1], mode="trilinear")  # dtype=f16
    interpolate(p, scale_factor=2)
    interpolate(p, 3, mode="area")
    interpolate(p, [2, 9], mode="nearest-exact")
    interpolate(p, [2, 9], mode="bicubic", antialias=true)
    """,
    runtime=[7],
    near=8,
)

case(
    "interpolate_gradients",
    "x: f32[1, 2, 4, 7], g: f32[1, 2, 6, 3]",
    [
        f"grad(sum(interpolate(x, [6, 3], {options}) * g), x)"
        f"  =>  slope(lambda x: (interpolate(x, [6, 3], {options}) * g).sum(), x) / -2.5"
        for options in ('mode="nearest"', 'mode="bicubic"', 'mode="bilinear", antialias=true')
    ],
    near=8,
)

case(
    "order_in_a_loop",
    "x: f32[3, 20]",
    """
    y = x  =>  y = sort(1 - sort(1 - x) * 2)
    loop i in range(2) { y = sort(1 - y * (i + 1)) }  =>  pass
    y
    """,
    near=2,
)
