"""Wrong results that other kernel generators have shipped, each kept with its right value.

Values come in as inputs, so that the kernels compute them, and again as constants for the compiler to fold.
"""

import math

import numpy as np
from harness import case

case("softmax_of_low_values", "x: f32[2]", "softmax(x, axis=0)  =>  [0.5, 0.5]", x=[-1e4, -1e4], ulp=3)
case(
    "softmax_of_a_large_product",
    "x: f32[4], s: f32",
    "softmax(x * s, axis=0)  =>  [1.0, 0, 0, 0]",
    x=[3e10, 1, 2, 3],
    s=0.7,
    ulp=3,
)

VALUES = {"a": ("f32", 50.0), "b": ("f32", -200.0), "c": ("f32", -13.24), "m": ("f32", -2.0), "no": ("bool", False)}
VALUES |= {"big": ("i32", 16777217), "three": ("i32", 3), "n": ("i32", -5), "wide": ("i64", 2**53), "d": ("f64", 1.0)}
SCALAR_RESULTS = """
    tanh(a)  =>  1.0
    sigmoid(b)  =>  0.0
    gelu(c)  =>  0.0                            # atol=1e-30
    gelu(c, approximate="tanh")  =>  0.0        # atol=1e-30
    abs(-big)  =>  i32.type(16777217)
    three ** 19  =>  i32.type(1162261467)
    wide + 1  =>  9007199254740993
    (d + 1e-12) - d  =>  (1 + 1e-12) - 1        # dtype=f64
    n // 2  =>  i32.type(-3)
    n % 2  =>  i32.type(1)
    m ** 2.0  =>  4.0
    where(no, 1, -inf)  =>  -inf
"""
case(
    "scalars_as_inputs",
    ", ".join(f"{name}: {dtype}[]" for name, (dtype, _) in VALUES.items()),
    SCALAR_RESULTS,
    **{name: value for name, (_, value) in VALUES.items()},
)
CONSTANTS = [f"{name} = full([], {str(value).lower()}, dtype={dtype})" for name, (dtype, value) in VALUES.items()]
case("scalars_as_constants", "unused: f32[1]", CONSTANTS + SCALAR_RESULTS.splitlines())

case(
    "first_extreme_wins",
    "x: f32[5], y: f32[61]",
    ["argmin(x)  =>  0", "argmax(y)  =>  0"],
    x=[0, 1, 2, 3, 0],
    y=[math.nan] * 61,
)
case("mean_of_f16", "x: f16[4096]", "mean(x)  =>  32.0", x=[32] * 4096)
case("unequal_sizes", "x: f32[M, 6], y: f32[N, 6]", "x + y", runtime=[(4, 2), (4, 1)], error="4")
case(
    "reserved_names", "kernel: f32[3], half: f32[3], time: f32, float4: i32[3]", "kernel * time + half * float4", near=2
)

MANY = [f"x{number}" for number in range(1000)]
case("a_thousand_inputs", ", ".join(f"{name}: i32[5]" for name in MANY), f"add_n([{', '.join(MANY)}])")


def zeros_with_a_late_peak(_, shape, __):
    x = np.zeros(shape, np.uint8)
    x[-3:] = [1, 9, 2]
    return x


case("beyond_32_bit_indices", "x: u8[N]", ["x + 1", "argmax(x)"], runtime=[2**31 + 5], x=zeros_with_a_late_peak)
