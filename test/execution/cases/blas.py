"""Vector and matrix products, at the shapes that lead to each plan."""

import math

from data import any_bits, integers, normal, sprinkled
from harness import case

case(
    "vector_blas",
    "x: f32[N], y: f32[N], alpha: f32",
    """
    asum(x)  =>  abs(x).sum()
    iamax(x)  =>  argmax(abs(x))
    iamin(x)  =>  argmin(abs(x))
    axpy(alpha, x, y)  =>  alpha * x + y
    nrm2(x)  =>  sqrt(x @ x)
    alpha * x
    vecdot(x, y)
    x @ x
    """,
    runtime=[1, 37, 70001],
    near=8,
    x=normal(0.5, 1),
    y=normal(0.5, 1),
)
case(
    "nrm2_does_not_overflow",
    "x: f32[4], y: f32[4], z: f32[4], w: f32[4]",
    [f"nrm2({name})  =>  sqrt({name} @ {name})" for name in "xyzw"],
    ulp=8,
    x=[3e30, -4e30, 1, 0],
    y=[3e-30, 4e-30, 0, 0],
    z=[0, 0, 0, 0],
    w=[1, math.inf, 2, 3],
)
case(
    "matrix_blas",
    "a: f32[N, N], b: f32[N, N], c: f32[N, N], x: f32[N], y: f32[N]",
    """
    outer(x, y)
    dgmm(a, x)  =>  a * x
    gemv(a, x, y, alpha=1.5, beta=0.5)  =>  1.5 * (a @ x) + 0.5 * y
    gemm(a, b, c, alpha=2, beta=-1, trans_a=true, trans_b=true)  =>  2 * (a.T @ b.T) - c
    """,
    fixed=[37],
    near=8,
)

# (M, K, N)
TILE_EDGES = [(128, 64, 128), (129, 65, 127), (200, 36, 264)]
SKINNY = [(1, 300, 130), (130, 300, 1), (5, 257, 200), (200, 257, 3), (70, 1, 70)]
LONG_SUMS = [(8, 5000, 8), (40, 3001, 33)]
SMALL = [(0, 3, 2), (2, 0, 3), (1, 1, 1), (12, 12, 12)]

case(
    "matmul",
    "a: f32[M, K], b: f32[K, N]",
    "a @ b",
    runtime=SMALL + TILE_EDGES + SKINNY + LONG_SUMS,
    fixed=[SMALL[-1], *TILE_EDGES[:2], *SKINNY[:4], LONG_SUMS[-1]],
    near=32,
)
for dtype in ("f16", "bf16"):
    case(
        f"dense_{dtype}",
        f"x: {dtype}[M, K], w: {dtype}[K, N], b: {dtype}[N]",
        "relu(x @ w + b)",
        runtime=[(1, 1, 1), *TILE_EDGES] if dtype == "f16" else [],
        fixed=TILE_EDGES[:2] if dtype == "f16" else TILE_EDGES[2:],
        x=integers(-1, 2),  # exact whether or not the product is rounded before the bias
        w=integers(-1, 2),
    )
case("matmul_f16_sums_in_f32", "a: f16[40, 2048], b: f16[72, 2048]", "a @ b.T", near=32)
case("matmul_f64", "a: f64[33, 70], b: f64[70, 65]", "a @ b", near=32)
for dtype in ("i8", "i32", "u64"):
    case(f"matmul_{dtype}", f"a: {dtype}[33, 70], b: {dtype}[70, 65]", "a @ b", a=any_bits, b=any_bits)
for name, line in (("left", "a.T @ b"), ("right", "a @ b.T"), ("both", "a.T @ b.T")):
    case(f"matmul_transposed_{name}", "a: f32[N, N], b: f32[N, N]", line, fixed=[100], near=32)
case(
    "matmul_infinities",
    "a: f32[128, 64], b: f32[64, 128]",
    "a @ b",
    near=32,
    a=sprinkled(normal(0, 1), math.inf, 0.005),
    b=sprinkled(sprinkled(normal(0, 1), math.nan, 0.001), 1, 0.2),
)
case(
    "matmul_fused_around",
    "a: f32[M, K], s: f32[K], b: i8[K, N], c: f32[N]",
    ["y = (a * s) @ astype(b, f32)", "y", "maximum(y + c, 0)"],
    fixed=[(70, 90, 130)],
    near=32,
)
case(
    "matmul_batched",
    "a: f32[B, 1, M, K], b: f32[3, K, N], v: f32[K]",
    ["a @ b", "a @ v", "v @ b"],
    runtime=[(0, 2, 2, 2), (2, 33, 17, 65)],
    fixed=[(2, 64, 32, 48)],
    near=32,
)
case(
    "einsum",
    "a: f32[4, 19, 21], b: f32[4, 21, 19], c: f32[19, 19]",
    """
    einsum("bij,bjk->bik", a, b)
    einsum("bij,bji->b", a, b)
    einsum("bij,bjk,kl->il", a, b, c)
    einsum("ii->i", c)
    einsum("ij,jk", c, c)
    einsum("...ij->...ji", a)
    """,
    near=32,
)
case(
    "nearest_l1",
    "q: f32[M, 1, D], p: f32[1, N, D]",
    ["distance = sum(abs(q - p), axis=2)", "argmin(distance, axis=1)"],
    runtime=[(1, 1, 1), (33, 50, 257)],
    fixed=[(64, 50, 256)],
    q=integers(0, 4),
    p=integers(0, 4),
)
