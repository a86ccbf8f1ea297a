"""The user's own OpenCL C functions, in each kind of kernel."""

from functools import partial
from pathlib import Path

import numpy as np
from data import integers, uniform
from harness import case

HEADER = f"""extern "{Path(__file__).with_suffix(".cl")}"
fn linear(x) {{ return with_gradient(to_linear(x), x, to_linear_back) }}
fn bent_twice(x) {{ loop i in range(2) {{ x = looked_up(x) / 16 }}; return x }}
"""


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


NAMES = {
    "to_linear": lambda v: np.where(v <= 0.04045, v / 12.92, ((v + 0.055) / 1.055) ** 2.4),
    "slope": lambda v: np.where(v <= 0.04045, 1 / 12.92, 2.4 / 1.055 * ((v + 0.055) / 1.055) ** 1.4),
    "looked_up": lambda x: np.interp(x, np.linspace(0, 1, 5), np.arange(5) ** 2),
    "huber": lambda a, b: np.where(abs(a - b) < 1, 0.5 * (a - b) ** 2, abs(a - b) - 0.5),
    "collatz": np.vectorize(lambda n: collatz(int(n)), otypes=[np.int32]),
}
extern_case = partial(case, header=HEADER, names=NAMES)

extern_case(
    "extern_pointwise",
    "x: f32[M, N], b: f32[N], h: f16[M, N], p: f32",
    """
    to_linear(x)
    looked_up(x * 1.5 - 0.25) + huber(x, 3 * b)
    huber(b=2, a=p) * x
    to_linear(h)
    x * turn()  =>  x * 2 * pi
    grad(sum(linear(x) * b), x)  =>  slope(x) * b
    """,
    runtime=[(0, 3), (5, 37)],
    x=uniform(0, 1),
    h=uniform(0, 1),
    near=16,
)
extern_case(
    "extern_types",
    "x: f32[N], u: u8[N], n: u32[N], w: u64[N]",
    """
    is_negative(x)  =>  x < 0
    where(is_negative(x), x, 1)  =>  where(x < 0, x, 1)
    pole(x > 1, x)  =>  where(x > 1, inf, where(x > 0, nan, -inf))
    brighter(u, 100)  =>  (minimum(u, 155) + 100).astype(u8)
    mixed(w)  =>  (w ^ w >> 31) * u64.type(0x9E3779B97F4A7C15)
    collatz(n)
    sum(collatz(n))
    pad(collatz(n), 3)
    """,
    runtime=[37, 5000],
    u=integers(0, 256),
    n=integers(1, 1000),
    w=integers(0, 2**31),
)
extern_case(
    "extern_reductions",
    "x: f32[M, N], y: f32[K, N], w: f32[N, K]",
    """
    softmax(to_linear(x), axis=1)
    looked_up(mean(to_linear(x), axis=0))
    cumsum(looked_up(x), axis=1)
    sum(huber(x[:, none], 3 * y[none]), axis=2)
    huber(to_linear(x) @ w, 0)
    looked_up(x.T) + 1
    """,
    fixed=[(130, 75, 140)],
    x=uniform(0, 1),
    near=16,
)
extern_case(
    "extern_counts_in_tiles",
    "a: u32[M, N], b: u32[K, N]",
    "sum(astype(collatz(a[:, none] + b[none]), f32), axis=2)",
    fixed=[(67, 37, 70)],
    a=integers(1, 20),
    b=integers(1, 20),
)
extern_case(
    "extern_in_a_loop",
    "x: f32[N]",
    "bent_twice(x)  =>  looked_up(looked_up(x) / 16) / 16",
    runtime=[37],
    x=uniform(0, 1),
    near=64,
)
extern_case("extern_f64", "x: f64[N]", "precise(x)  =>  1 + x * 1e-12", runtime=[19], ulp=1)
# An fma would keep the 2^-24 that the product rounds away.
extern_case("extern_is_not_contracted", "x: f32[1]", "residual(x, x)  =>  [2.0**-11]", x=[1 + 2**-12])
