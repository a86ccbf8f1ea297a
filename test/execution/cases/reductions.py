"""Reductions and scans: each operator and dtype, and the shapes that lead to each schedule."""

import math

import numpy as np
from data import any_bits, integers, normal, sprinkled, uniform
from dtypes import ALL, FLOATS
from harness import case

# (rows, length of a row)
SHORT_ROWS = [(1000, 2), (333, 10), (129, 33)]
LONG_ROWS = [(67, 256), (33, 1000), (5, 4099), (3, 32000)]
HUGE_ROWS = [(2, 300007), (1, 1 << 20)]
EDGES = [(0, 5), (1, 1), (7, 1), (3, 31), (3, 32), (2, 1024), (2, 1025)]
SHAPES = SHORT_ROWS + LONG_ROWS + HUGE_ROWS


def along(axis, shapes):
    return [shape if axis == 1 else shape[::-1] for shape in shapes]


# Sums of k are exact, so that one element dropped or counted twice shows; and its extremes are ties.
for name, axis in (("rows", 1), ("columns", 0)):
    case(
        f"reduce_{name}",
        "x: f32[M, N], k: f32[M, N]",
        f"""
        sum(k, axis={axis})
        argmin(k, axis={axis})
        max(x, axis={axis})
        argmax(x, axis={axis})
        var(x, axis={axis})         # near=16
        """,
        runtime=along(axis, EDGES + SHAPES),
        fixed=along(axis, SHAPES),
        k=integers(-9, 10),
    )
    case(
        f"softmax_{name}",
        "x: f32[M, N]",
        f"softmax(x, axis={axis})",
        runtime=along(axis, EDGES + SHAPES),
        fixed=along(axis, SHAPES if axis == 1 else SHAPES[1::3]),
        ulp=64,
    )
    case(
        f"scan_{name}",
        "k: i32[M, N]",
        f"cumulative_sum(k, axis={axis})",
        runtime=along(axis, [(3, 0), *EDGES[:3], *SHAPES[::2]]),
        fixed=along(axis, SHAPES[1::3]),
        k=any_bits,
    )


# A run-time length picks a team and a count of slots. These lengths fill each, or just outgrow one.
case(
    "rows_at_each_count_of_slots",
    "k: f32[M, N]",
    "k - sum(k, axis=1, keepdims=true)\nsum(k * (k == max(k, axis=1, keepdims=true)), axis=1)",
    runtime=[(19, full + more) for full in (64, 128, 192, 384, 4096, 6144, 8192, 16384) for more in (-1, 0, 1, 4)],
    k=integers(-9, 10),
)


def every_operator(options):
    exact = [f"{name}(x{options})" for name in ("max", "min")]
    rounded = [f"{name}(x{options})  # near=16" for name in ("sum", "mean", "var", "std", "logsumexp")]
    return [*exact, *rounded, f"prod(1 + x / 512{options})  # near=64", f"any(x > 3{options})", f"all(x > -2{options})"]


for name, options in {
    "whole": "",
    "middle": ", axis=1, keepdims=true",
    "outer": ", axis=[0, 1]",
    "inner": ", axis=[-1, 1]",
    "apart": ", axis=[0, 2], keepdims=true",
}.items():
    sizes = {"runtime": [(1, 1, 1), (3, 4, 5), (17, 9, 70)]} if name in ("whole", "apart") else {"fixed": [(17, 9, 70)]}
    case(f"every_reduction_{name}", "x: f32[A, B, C]", every_operator(options), **sizes, x=normal(0.5, 1))

case(
    "reduce_mixed_axes",
    "k: f32[A, B, C, D]",
    ["sum(k, axis=[0, 2])", "sum(k, axis=[1, 3])"],
    runtime=[(2, 3, 4, 5), (40, 3, 100, 33)],
    fixed=[(40, 3, 100, 33)],
    k=integers(-9, 10),
)
case(
    "reduce_views",
    "k: f32[M, N]",
    ["sum(k.T[::2], axis=1)", "argmax(k.T)", "sum(concat([k, k[:, ::-1] * 2], axis=1), axis=1)"],
    fixed=[(70, 131)],
    k=integers(-9, 10),
)
case(
    "reduce_both_axes",
    "k: f32[M, N]",
    ["sum(k, axis=0)", "sum(k, axis=1)", "k * 2"],
    runtime=[(1, 1), (300, 257)],
    fixed=[(3000, 64)],
    k=integers(-9, 10),
)
case(
    "reduce_options",
    "x: f32[5, 1, 19]",
    """
    sum(x, axis=1)
    sum(x, axis=[])
    argmin(x, axis=-1, keepdims=true)
    var(x, axis=2, correction=1, keepdims=true)    # near=16
    std(x, axis=2, correction=1, keepdims=true)    # near=16
    """,
)

for dtype in ALL:
    lines = [f"{name}(x, axis=1)" for name in ("max", "min", "argmax", "argmin", "any", "all")]
    lines += ["sum(x, axis=1)  # near=16", "prod(x[:, :3], axis=1)  # ulp=3"]
    lines += ["mean(x, axis=1)  # near=16"]
    case(
        f"reduce_{dtype}", f"x: {dtype}[M, N]", lines, fixed=[(9, 301)], **({} if dtype in FLOATS else {"x": any_bits})
    )

# Rows of several runs that each end in a short vector: whole, in parts of many runs, and in parts of one run.
case(
    "reduce_broken_rows",
    "k: i32[A, M, N]",
    "sum(k, axis=[0, 2])\nargmax(k[:, 0, 1:])",
    fixed=[(3, 40, 83), (1000, 2, 83), (2, 2, 100003)],
    k=any_bits,
)

case(
    "reduce_nothing",
    "x: f32[M, N], k: i32[M, N]",
    """
    sum(x, axis=1)
    prod(k, axis=1)
    max(x, axis=1)
    min(k, axis=1)  =>  k.min(1, initial=2**31 - 1)
    mean(x, axis=1)
    any(k > 0, axis=1)
    all(k > 0, axis=1)
    """,
    runtime=[(3, 0), (0, 0)],
    fixed=[(3, 0)],
)
case("argmax_of_nothing", "x: f32[M, N]", "argmax(x, axis=1)", runtime=[(3, 0)], error="empty")

case(
    "reduce_nan_and_infinity",
    "x: f32[M, N], y: f32[M, N]",
    """
    max(x, axis=1)
    min(x, axis=1)
    argmax(x, axis=1)
    argmin(x, axis=1)
    sum(y, axis=1)              # near=16
    argmin(y, axis=1)
    logsumexp(y, axis=1)        # near=16
    logsumexp(-y, axis=1)       # near=16
    """,
    runtime=[(500, 1), (500, 7), (40, 300), (2, 100003)],
    x=sprinkled(normal(0, 1), math.nan, 0.01),
    y=sprinkled(normal(0.5, 1), -math.inf, 0.01),
)

case(
    "scan_dtypes",
    "x: f32[N], h: f16[N], t: bool[N], b: u8[N]",
    """
    cumulative_sum(x)           # near=16
    cumulative_sum(h)           # near=16 dtype=f16
    cumulative_sum(t, include_initial=true)
    cumulative_sum(b)
    """,
    fixed=[5003],
    x=uniform(0, 1),
    h=uniform(0, 1),
    b=any_bits,
)

# A row of one vector, and the totals of a long row's parts, which are one vector too.
case("scan_one_vector", "k: i32[N]", "cumulative_sum(k)", fixed=[3, 40000])

# Rows that a few work-items hold, that the largest group holds, and that pass through memory.
case(
    "scan_among_reductions",
    "k: i32[M, N]",
    """
    path = cumulative_sum(k - max(k, axis=1, keepdims=true) // 2, axis=1)
    path - path[:, -1:]
    min(path, axis=1)
    """,
    fixed=[(9, 50), (2, 4100), (1, 17001)],
    k=any_bits,
)

# A value for each row shares the kernel of a scan that is too long to be held.
case(
    "scan_beside_a_row",
    "k: i32[N], s: i32[1]",
    "cumulative_sum(k * s)\ns + 1",
    runtime=[3, 70001],
    k=any_bits,
    s=any_bits,
)

# A reduction of a row that only some of its elements need, and one inside another.
case(
    "rows_with_halves",
    "x: i32[M, 2 * N]",
    """
    y = x - max(x, axis=1, keepdims=true)
    concat([y[:, N:], 3 * y[:, :N]], axis=1)
    """,
    runtime=[(3, 1), (5, 6), (2, 3000)],
    x=integers(-99, 99),
)
case(
    "all_pairs",
    "p: f32[N, 3]",
    """
    apart = p[none] - p[:, none]
    sum(apart * minimum(sum(apart * apart, axis=2, keepdims=true), 9), axis=1)
    """,
    fixed=[1100],
    p=integers(-3, 4),
)

# Accuracy. An eps is 2^-23, and `near` allows twice its count of them for a lone value: 4 is under 1e-6.
case("sum_is_pairwise", "x: f32[N]", "sum(x)", fixed=[1 << 26], near=4, x=uniform(0, 1))
case("column_sum_is_pairwise", "x: f32[N, 16]", "sum(x, axis=0)", runtime=[1 << 19], near=4, x=uniform(0, 1))
for name, axis in (("rows", 1), ("columns", 0)):
    case(
        f"variance_does_not_cancel_{name}",
        "x: f32[M, N]",
        f"var(x, axis={axis})  # atol=1e-3",
        runtime=along(axis, [(50, 100), (9, 4000), (3, 1 << 20)]),
        x=normal(10000, 1),
    )


def masked_start(rng, shape, _):
    """Row 0 is all -inf, and each other is so but for its end."""
    x = rng.standard_normal(shape)
    x[0] = x[:, : shape[1] * 9 // 10] = -np.inf
    return x


case(
    "softmax_after_masked_blocks",
    "x: f32[M, N]",
    ["softmax(x, axis=1)  # ulp=64", "log_softmax(x, axis=1)  # near=8"],
    runtime=[(3, 20), (3, 1000), (3, 40000), (3, 300007)],
    x=masked_start,
)

# Independent ones share a launch while the batch is short.
case(
    "sums_over_a_short_batch",
    "a: f32[N, 300], b: f32[N, 10], c: f32[N, 70]",
    """
    sum(a, axis=0)
    a.T @ b
    sum(c * c, axis=0)
    sum(c * sum(c * c, axis=0), axis=0)
    """,
    runtime=[0, 1, 37, 128, 349, 350, 512, 513],
    **dict.fromkeys("abc", integers(-3, 4)),
)
