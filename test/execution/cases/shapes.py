"""Broadcasting, views, joins, gathers and creation, at the sizes where wide accesses and tiles end."""

from data import any_bits, integers
from dtypes import ALL
from harness import case

case(
    "pointwise_sizes",
    "x: f32[N], k: u8[N]",
    ["x * 2 + k", "k + 1"],
    runtime=[0, 1, 2, 3, 4, 15, 16, 17, 255, 1024, 1025, 100003],
    fixed=[0, 1, 4096],
)

case(
    "broadcast_two_sided",
    "a: f32[I, J, 1], b: f32[1, 1, K], c: f32[I, 1, K], v: f32[K]",
    ["a + b", "a * c", "where(a > b, c, v)"],
    runtime=[(3, 2, 5), (1, 1, 1), (2, 0, 3), (5, 7, 1), (4, 4, 16), (3, 50, 257)],
    fixed=[(3, 2, 5), (3, 50, 257), (8, 8, 64)],
)
case("broadcast_rank_6", "a: i16[2, 1, 3, 1, 5, 1], b: i16[4, 1, 2, 1, 3], c: i16[]", "a * b + c")
case(
    "broadcast_over_views",
    "a: f32[M, N], b: f32[N, 2 * M]",
    ["a[:, ::-1, none] - b.T[::2, none, :]", "a[:, 0, none, none] * b[none, none, :, 0] + a[..., none]"],
    runtime=[(1, 1), (5, 7), (8, 16)],
    fixed=[(6, 33)],
    near=1,
)
case(
    "sum_to",
    "g: f32[I, J, K]",
    ["sum_to(g, [I, J, 1])", "sum_to(g, [1, 1, K])", "sum_to(g, [J, 1])", "sum_to(g, [I, J, K])"],
    runtime=[(3, 2, 5), (0, 2, 3)],
    fixed=[(16, 50, 257)],
    g=integers(-9, 10),
)

case(
    "transpose",
    "a: f32[M, N], b: f32[N, M]",
    "a + b.T",
    runtime=[(0, 5), (1, 1), (1, 100), (100, 1), (31, 33), (64, 64), (65, 127), (3, 1000), (256, 512)],
    fixed=[(64, 64), (97, 131), (1000, 3), (256, 512)],
)
for dtype in ("bool", "u8", "f16", "bf16", "i64"):
    case(f"transpose_{dtype}", f"x: {dtype}[M, N]", "x.T", fixed=[(68, 131)])
case("transpose_both_ways", "x: f32[M, N]", ["x * 2", "x.T * 3"], fixed=[(100, 72)])
case(
    "channels_first",
    "x: u8[N, H, W, 3], m: f32[3]",
    "permute_dims(astype(x, f32) - m, [0, 3, 1, 2])",
    runtime=[(1, 1, 1), (2, 7, 9), (2, 32, 48)],
    fixed=[(2, 7, 9), (2, 32, 48)],
    x=any_bits,
)
case("channels_last", "x: f32[2, 3, H, W]", "permute_dims(x, [0, 2, 3, 1])", fixed=[(30, 44)])
case("permute_rank_4", "x: i32[A, B, C, D]", "permute_dims(x, [3, 1, 0, 2])", runtime=[(35, 3, 5, 34)], x=any_bits)
case("permute_heads", "x: f16[2, S, 3, 64]", "permute_dims(x, [0, 2, 1, 3])", runtime=[1, 37])

# Outputs of one shape share a kernel, so most views below are square.
case(
    "square_views",
    "x: f32[N, N], v: f32[N], w: f32[2 * N, 3 * N]",
    """
    x
    reshape(reshape(x.T, [-1]), [N, N])
    broadcast_to(v, [N, N])
    broadcast_to(expand_dims(v, axis=1), [N, N])
    squeeze(x[none, :, none], axis=[0, 2])  =>  x
    flip(x)
    flip(x, axis=1)
    tril(x)
    tril(x, k=-2)
    triu(x, k=1)
    w[::2, 1::3]
    w[::-2, ::-3]
    w[N:, N : 2 * N]
    reshape(w, [N, 6, N])[:, 4]
    reshape(w.T, [N, N, 6])[..., -1]
    tile(v[none], [N, 1])
    eye(N)
    eye(N, k=1, dtype=i32)
    zeros([N, N])
    ones([N, N], dtype=u8)
    full([N, N], 2.5)
    full([N, N], 7)
    zeros_like(x)
    ones_like(x, dtype=i16)
    full_like(x, -inf)
    arange(N)[:, none] * N + arange(N)
    """,
    runtime=[1, 2, 7, 36],
    fixed=[7, 32],
)
case(
    "slices",
    "x: i32[N]",
    ["x[1:]", "x[:-1]", "x[-3:]", "x[5:1000]", "x[4:2]", "x[-100::3]", "x[-2::-2]"],
    runtime=[0, 1, 2, 6, 131],
    x=any_bits,
)
case("stencil", "x: f32[M, N]", "x[1:, 2:] - x[:-1, :-2]", runtime=[(1, 1), (2, 3), (19, 70)], fixed=[(19, 70)])

case(
    "joins",
    "a: f32[M, N], b: f32[M, N], c: f32[M, 3]",
    """
    concat([a, c, b * 2], axis=1)
    concat([a, b])
    stack([a, b], axis=-1)
    """,
    runtime=[(0, 2), (2, 0), (1, 1), (5, 37)],
    fixed=[(5, 37), (4, 64)],
)
case("concat_promotes", "a: i8[5], b: u8[0], c: u8[14]", "concat([a, b, c])", a=any_bits, c=any_bits)
case(
    "splits",
    "x: f32[3, N], y: f32[3 * N]",
    """
    a, b, c = unstack(x)
    d, e, f = split(y, 3)
    g, h = split(y, [N])
    a - c
    b * e
    d + f
    g + h[N:]
    """,
    runtime=[0, 1, 21],
    fixed=[16],
)
case(
    "pad",
    "x: f32[M, N]",
    """
    pad(x, [[1, 2], [3, 0]])
    pad(exp(x), [[2, 1], [0, 3]], constant_values=-1)    # ulp=3
    pad(x, [[0, 3], [2, 1]], mode="edge")
    pad(x, [[2, 1], [1, 2]], mode="reflect")
    """,
    runtime=[(3, 3), (9, 34)],
    fixed=[(9, 29)],
)
case("pad_empty", "x: i32[N]", "pad(x, 2, constant_values=7)", runtime=[0, 1])
case("tile", "x: i16[M, N]", "tile(x, [2, 2, 3])", runtime=[(0, 1), (3, 5)], fixed=[(3, 5)])
case(
    "indexed_assignment",
    "x: f32[M, N], v: f32[N]",
    """
    y = x  =>  y = x.copy()
    y[0] = v
    y[1:, ::2] = y[:-1, ::2] * 2
    y[:, -1] += 1
    y
    x + 1
    """,
    runtime=[(1, 1), (6, 35)],
    fixed=[(6, 35)],
)

case(
    "gathers",
    "x: f32[11, N], rows: i64[M], columns: i32[M, N]",
    """
    x[rows]
    take(x, rows, axis=0) * 2
    take_along_axis(x, columns, axis=0)
    take(x[3], columns % N)
    """,
    runtime=[(0, 3), (1, 1), (13, 37)],
    fixed=[(13, 64)],
    rows=integers(-11, 11),
    columns=integers(-11, 11),
)
case("one_hot", "k: i32[N]", "one_hot(k, 5)", runtime=[0, 23], k=integers(0, 5))
for index in (4, -5, 2**32):
    case(f"index_{index}_of_4", "x: f32[4], k: i64[3]", "x[k]", k=[0, index, 1], error="out of range")

case(
    "ranges",
    "x: f32[N]",
    """
    arange(N)
    arange(3, 3 + 2 * N, 2)
    arange(N, 0, -1, dtype=i32)
    arange(N, dtype=f32) + x
    arange(0.5, 3.0, 0.25)
    """,
    runtime=[0, 1, 10],
)
case(
    "creation_dtypes",
    "x: f32[N]",
    [f"ones([N], dtype={name})  =>  astype(ones(N), {name})  # dtype={name}" for name in ALL],
    runtime=[19],
)
