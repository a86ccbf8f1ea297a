"""Arithmetic, elementary functions, logic and conversion, in each dtype, on every pair of edge values."""

import math

from data import any_bits, edges, integers, sprinkled, uniform
from dtypes import ALL, FLOATS, INTEGERS
from harness import case

COUNT = 1021  # room for all pairs, and a prime so that wide accesses leave a tail
PAIRS = {"x": edges(0), "y": edges(1)}

ANY_DTYPE = """
    x == y
    x != y
    x < y
    x <= y
    x > y
    x >= y
    maximum(x, y)
    minimum(x, y)
    where(x < y, y, x)
    logical_and(x, y)
    logical_or(x, y)
    logical_xor(x, y)
    logical_not(x)
    isnan(x)
    isinf(x)
    isfinite(x)
"""

NUMBERS = """
    x + y
    x - y
    x * y
    -x
    negative(y)
    abs(x)
    sign(x)
    square(x)
    x % y
    remainder(y, x)
    fmod(x, y)
    x // y                      # ulp=3
    x // 3                      # ulp=3
    x % 7
    clip(x, 1, 5)
    clip(x, y, 100)
    relu(x)
    round(x)
    floor(x)
    ceil(x)
    trunc(x)
"""

BITS = """
    x & y
    x | y
    x ^ y
    ~x
"""

ONLY_INTEGERS = """
    x << y
    x >> y
    x << 3
    x >> 1
    x ** y  =>  integer_power(x, y)
    x ** 3
    squared_difference(x, y)
    add_n([x, y, x])
    x * y + x
    x + 1 > x
    x / y                       # ulp=4.5
    x * 0.5
"""

ONLY_FLOATS = """
    x / y                       # ulp=2.5
    x / 3                       # ulp=2.5
    reciprocal(x)               # ulp=2.5
    sqrt(x)                     # ulp=3
    rsqrt(x)                    # ulp=2
    squared_difference(x, y)    # ulp=3
    relu6(x)
    x * 0
    x - x
    x != x
    1 / (x + 0)                 # ulp=2.5
    1 / -x                      # ulp=2.5
"""

# The OpenCL full profile's bounds.
ELEMENTARY_ULPS = {
    **{"exp": 3, "expm1": 3, "log": 3, "log1p": 2, "log2": 3, "log10": 3, "erf": 16},
    **{"sin": 4, "cos": 4, "tan": 5, "asin": 4, "acos": 4, "atan": 5},
    **{"sinh": 4, "cosh": 4, "tanh": 5, "asinh": 4, "acosh": 4, "atanh": 5},
}
ELEMENTARY = [
    *(f"{name}(x)  # ulp={ulps}" for name, ulps in ELEMENTARY_ULPS.items()),
    "atan2(x, y)  # ulp=6",
    "x ** y  # ulp=16",
    "x ** 2  # ulp=16",
    "x ** 0.5  # ulp=16",
    "2 ** x  # ulp=16",
]

# PyTorch's gelu cancels for negative x, so it is accurate only absolutely there.
COMPOSITES = """
    sigmoid(x)                      # ulp=8
    silu(x)                         # ulp=8
    softplus(x)                     # ulp=8
    gelu(x)                         # ulp=16 atol=1e-6
    gelu(x, approximate="tanh")     # ulp=16 atol=1e-6
"""


def finite_edges(rng, shape, dtype):
    values = edges(0)(rng, shape, dtype)
    values[abs(values) == math.inf] = 0
    return values


def conversions(dtype):
    return [f"astype(x, {other})  # dtype={other}" for other in ALL if other != dtype]


def sizes(dtype):
    """Each kind of dtype has a wide and a narrow one at run-time sizes."""
    return {"runtime": [COUNT, 3]} if dtype in ("i8", "u32", "i64", "f16", "f64") else {"fixed": [COUNT]}


for dtype in ALL:
    inputs = f"x: {dtype}[N], y: {dtype}[N]"
    own = NUMBERS + ONLY_FLOATS if dtype in FLOATS else NUMBERS + BITS + ONLY_INTEGERS if dtype in INTEGERS else BITS
    lines = (ANY_DTYPE + own).splitlines() + conversions(dtype)
    case(f"operators_{dtype}", inputs, lines, **sizes(dtype), **PAIRS)

for dtype in FLOATS:
    case(f"elementary_{dtype}", f"x: {dtype}[N], y: {dtype}[N]", ELEMENTARY, **sizes(dtype), **PAIRS)
    case(f"composites_{dtype}", f"x: {dtype}[N]", COMPOSITES, **sizes(dtype), x=finite_edges)


def every_magnitude(rng, shape, _):
    return rng.choice([-1, 1], shape) * 2 ** rng.uniform(-40, 40, shape)


def dense(rng, shape, dtype):
    makers = every_magnitude, uniform(-1, 1), uniform(-10, 10), uniform(-104, 104), uniform(0.9, 1.1)
    return rng.integers(0, len(makers), shape).choose([make(rng, shape, dtype) for make in makers])


case("elementary_dense", "x: f32[N], y: f32[N]", ELEMENTARY, runtime=[200003], x=dense, y=uniform(-8, 8))


def near_quarter_turns(rng, shape, _):
    return (2 ** rng.uniform(0, 32, shape)).round() * (math.pi / 2)


case(
    "sines_dense_f64",
    "x: f64[N], y: f64[N]",
    [f"{name}({operand})  # ulp=4" for name in ("sin", "cos") for operand in "xy"],
    fixed=[200003],
    x=dense,
    y=near_quarter_turns,
)

case(
    "promotion",
    "t: bool[N], b: i8[N], ub: u8[N], s: i16[N], i: i32[N], ui: u32[N], l: i64[N], ul: u64[N], "
    "x: f32[N], h: f16[N], g: bf16[N], d: f64[N]",
    """
    t + b
    t + 1
    t * 0.5
    b + ub
    b + s
    ub + s
    s * i
    i + ui
    ui + l
    ub + ul
    i < ui
    b + 100
    ub - 200
    ul + 9007199254740993
    maximum(b, ub)
    where(t, b, ub)
    where(t, ub, 7)
    where(t, 1, 2)
    where(t, 1, 2.5)
    b + h                       # dtype=f16
    b * g                       # dtype=bf16
    ub + x
    i + d                       # dtype=f64
    h + x
    h * g
    g - x
    x + d                       # dtype=f64
    h * 0.1                     # dtype=f16 ulp=1.5
    d * 0.1                     # dtype=f64
    b / s                       # ulp=2.5
    s + 0.5
    sqrt(ub)  =>  sqrt(ub * 1.0)  # ulp=3
    exp(t)  =>  exp(t * 1.0)    # ulp=3
    """,
    fixed=[67],
    **dict.fromkeys(("b", "ub", "s", "i", "ui", "l", "ul"), any_bits),
)

case(
    "host_scalars",
    "x: f32[N], k: i32[N], p: f32, h: f16, g: bf16, d: f64, b: i8, l: i64, u: u64, t: bool, z: f32[]",
    """
    x * p
    x + h
    x + g
    x + d                       # dtype=f64
    k * b
    k + l
    astype(k, u64) + u
    where(t, x, z)
    p * z
    x * N
    """,
    runtime=[0, 1, 37],
    b=-7,
    l=-(2**53) - 1,
    u=2**64 - 3,
    t=True,
)

case("check_numerics", "x: f32[N]", 'check_numerics(x * 2, "doubled")  =>  x * 2', runtime=[0, 100])
for name, value in (("nan", math.nan), ("inf", -math.inf)):
    case(f"check_numerics_{name}", "x: f32[3]", 'check_numerics(x, "my logits")', x=[1, value, 2], error="my logits")

# Enough for whole vectors of 16 bytes, which a GPU moves as words and compares in 32 bits.
for dtype in ("i8", "u8", "i16", "u16", "f16", "bf16"):
    case(
        f"narrow_vectors_{dtype}",
        f"x: {dtype}[N], y: {dtype}[N]",
        """
        where(x < y, y, x)
        x == y
        astype(x, f32)
        concat([x, y])
        pad(x, [[16, 32]])
        """,
        fixed=[4096],
        **PAIRS,
    )

case(
    "clipped_conversions",
    "x: f32[N]",
    [
        f"astype(clip(x, {low}, {high}), {dtype})"
        for dtype in ("i8", "u8", "u16")
        for low, high in ((0, 255), (-128, 127), (0.9, 254.9), (1, 65535))
    ],
    fixed=[4096],
    x=sprinkled(sprinkled(uniform(-300, 300), math.nan, 0.05), math.inf, 0.05),
)

# With no edge value in a vector, a CPU finds the rest from the quotient, which may round up to a whole number.
for dtype in ("f32", "f64"):
    case(
        f"ordinary_remainders_{dtype}",
        f"x: {dtype}[N], y: {dtype}[N], k: {dtype}[N], tenth: {dtype}[N]",
        """
        fmod(x, y)
        x % y
        fmod(k, tenth)
        round(k / 2)
        """,
        fixed=[COUNT],
        x=uniform(-1e5, 1e5),
        k=integers(-1000, 1000),
        tenth=uniform(0.1, 0.1),
    )
