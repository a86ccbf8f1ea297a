"""scatter_add, assignment through index tensors, and the gradient of an embedding."""

from data import any_bits, integers
from harness import case

SMALL = integers(-3, 4)

# From no updates to enough for several copies of the target.
case(
    "scatter_histogram",
    "x: f32[T], k: i32[U], v: f32[U]",
    "scatter_add(x, 0, k % T - T * (k & 1), v)  =>  scatter_add(x, 0, k % T, v)",
    runtime=[(3, 0), (1, 1), (700, 900), (5, 20011)],
    x=SMALL,
    k=integers(0, 1000),
    v=SMALL,
)

case(
    "scatter_embedding",
    "w: f32[300, D], k: i64[U], g: f32[U, D]",
    "grad(sum(embedding(k, w) * g), w)  =>  scatter_add(0 * w, 0, broadcast_to(k[:, none], g.shape), g)",
    runtime=[(37, 100), (3, 1500)],
    fixed=[(64, 100)],
    k=integers(0, 300),
    g=SMALL,
)

case(
    "scatter_broadcast_index",
    "x: f32[50, 36], k: i64[U], v: f32[U, 36]",
    """
    scatter_add(x, 0, broadcast_to(k[:, none], v.shape), v)
    take_along_axis(x, broadcast_to(k[:, none], v.shape), axis=0)
    """,
    fixed=[40, 700],
    x=SMALL,
    k=integers(-50, 50),
    v=SMALL,
)

case(
    "scatter_forms",
    "x: f16[4, 5, 3], v: f16[6, 3], i: i32[6], j: u8[2, 5, 2]",
    """
    scatter_add(astype(x, i32), 2, j, 1)
    rows = x  =>  pass
    rows[1:, i] = v  =>  pass
    rows  =>  assigned(x, (slice(1, none), i), v)
    apart = x  =>  pass
    apart[i, ::2, i % 3] = v  =>  pass
    apart  =>  assigned(x, (i, slice(none, none, 2), i % 3), v)
    one = x  =>  pass
    one[i[0]] = 7  =>  pass
    one  =>  assigned(x, i[0], 7)
    grad(sum(rows * x), v)  =>  x[1:, i].sum(0) * array([0, 1, 0, 1, 1, 1])[:, none]
    """,
    x=SMALL,
    i=[1, -1, 2, -3, 1, 0],
    j=integers(0, 3),
)

case(
    "assign_any_number",
    "x: f32[3], k: i64[U]",
    """
    y = x  =>  pass
    y[k] = 2 * x[k]  =>  y = assigned(x, k, 2 * x[k])
    y
    grad(sum(y), x)  =>  assigned(ones(3), k, 2)
    """,
    runtime=[0, 2, 600],
    k=integers(0, 2),
)

case("scatter_out_of_range", "x: f32[4], k: i64[3]", "scatter_add(x, 0, k, 1)", k=[0, 4, 1], error="out of range")
case(
    "scatter_broadcast_out_of_range",
    "x: f32[4, 32], k: i64[3]",
    "scatter_add(x, 0, broadcast_to(k[:, none], [3, 32]), 1)",
    k=[0, 1, 4],
    error="out of range for a size of 4 (at element 64)",
)
case("assign_out_of_range", "x: f32[4], k: i64[3]", "x[k] = 1\nx", k=[0, -5, 1], error="out of range")

# At small run-time sizes the whole graph is one work-group.
case(
    "scatter_among_kernels",
    "x: f32[T], k: i32[U]",
    "max(scatter_add(x, 0, k, 1) - 2 * x)",
    runtime=[(3, 50)],
    x=SMALL,
    k=integers(0, 3),
)

# Keys that are sorted first: runs of none, one and hundreds, and keys of one, two and four bytes.
case(
    "scatter_sorted_rows",
    "w: f32[T, D], k: i32[U], g: f32[U, D]",
    """
    hot = where(k % 3 == 0, T - 1, k % T)
    w + grad(sum(w[hot] * g), w)  =>  scatter_add(w, 0, broadcast_to(hot[:, none], g.shape), g)
    y = w  =>  pass
    y[hot] = g  =>  y = assigned(w, hot, g)
    y
    """,
    runtime=[(1100, 19, 300)],
    fixed=[(200, 20, 300), (2000, 8, 5000)],
    w=SMALL,
    k=integers(0, 100000),
    g=SMALL,
)

# A 64-bit total carries between its words, in both directions.
case(
    "scatter_integers",
    "x: i64[T], k: u16[U], v: i64[U]",
    """
    scatter_add(x, 0, k % T, v)
    scatter_add(astype(x, u32), 0, k % T, 1)
    """,
    fixed=[(7, 8000), (3000, 1001)],
    x=integers(0, 1 << 30),
    k=integers(0, 60000),
    v=any_bits,
)
