"""Gradients against central differences in f64, and where those cannot tell, against their formulas."""

import re

from data import integers, uniform
from harness import PARAMETER, case

# Of a central difference with oracle.py's steps, where the oracle computes in doubles.
SLOPE_ERROR, CURVATURE_ERROR = 1e-7, 1e-4


def probe(name):
    return f"sum({name} * (astype(reshape(arange({name}.size), {name}.shape) % 7, f64) - 2.5))"


def differentiated(name, inputs, expressions, second_order="", **options):
    """Each expression by each f64 input that it names. What follows `=>` is its Python version."""
    floats = [match[1] for match in PARAMETER.finditer(inputs) if match[2] == "f64"]
    lines = []
    for order, texts in enumerate([expressions, second_order]):
        for text in filter(str.strip, texts.splitlines()):
            code, _, python = map(str.strip, text.partition("=>"))
            lines.append(f"value = {code}  =>  pass")
            for x in (x for x in floats if re.search(rf"\b{x}\b", code)):
                first, function = f"grad({probe('value')}, {x})", f"lambda {x}: {python or code}"
                if order == 0:
                    lines.append(f"{first}  =>  slope({function}, {x})  # atol={SLOPE_ERROR}")
                else:
                    lines.append(f"first = {first}  =>  pass")
                    lines.append(
                        f"grad({probe('first')}, {x})  =>  curvature({function}, {x})  # atol={CURVATURE_ERROR}"
                    )
    case(f"gradient_{name}", inputs, lines, **options)


UNARY = "-u, abs(x), sqrt(u), rsqrt(u), exp(x), expm1(x), log(u), log1p(u), log2(u), log10(u), sin(x), cos(x), tan(u)"
UNARY += ", asin(u), acos(u), atan(x), sinh(x), cosh(x), tanh(x), asinh(x), acosh(1 + u), atanh(u), erf(x), sign(x)"
UNARY += ", floor(x), ceil(x), trunc(x), round(x), sigmoid(x), silu(x), relu(x), relu6(4 * x), softplus(x), gelu(x)"
differentiated(
    "elementwise",
    "x: f64[9], u: f64[9]",
    "\n".join(UNARY.split(", "))
    + """
    x - u + x * u + x / u
    x // u + x % u + 3 * fmod(x, u)
    u ** x + x ** 3 + 2.0 ** x
    maximum(x, u) + 3 * minimum(x, u)
    copysign(u, x) + atan2(x, u)
    where(x > u, x, u * u)
    hypot(x, u) + logaddexp(x, u)
    clip(x, -0.5, u)
    clip([x, u], -0.5, 0.5) + sigmoid([u, x])  =>  clip(stack([x, u]), -0.5, 0.5) + sigmoid(stack([u, x]))
    gelu(x, approximate="tanh")
    elu(x) + logsigmoid(x)  =>  where(x > 0, x, expm1(x)) - softplus(-x)
    """,
    second_order="sigmoid(x) + silu(x) + softplus(x) + tanh(x) * x ** 3",
    u=uniform(0.2, 0.8),
)

differentiated(
    "views",
    "x: f64[M, N]",
    """
    x.T
    x[1:, ::2]
    x[::-1, -2::-3]
    reshape(x.T, [-1])[2:]
    broadcast_to(x[:, none], [M, 2, N])
    concat([x, 2 * x[1:], x])
    pad(x, [[1, 0], [2, 1]])
    tile(x, [2, 1])
    repeat(x, 3, 1)
    roll(x, 2, 1)
    diagonal(x, 1)
    """,
    runtime=[(0, 3), (1, 1), (4, 7)],
)

differentiated(
    "reductions",
    "x: f64[4, 5], b: f64[5], z: f64[2, 4]",
    """
    x * b + x[2]
    mean(x, 0) + var(x, 0) + std(x, 0)
    max(x, 1) + min(x)
    prod(z, 1)
    cumprod(z, 1) + cumsum(z, 0)
    logsumexp(x, 0) + vector_norm(x, 0)  =>  logsumexp(x, 0) + sqrt(sum(x * x, 0))
    vector_norm(x, 1, ord=3)  =>  sum(abs(x) ** 3, 1) ** (1 / 3)
    softmax(x, 0) + log_softmax(x)
    layer_norm(x, [5], b)
    pad(x, [[0, 0], [3, 2]], "reflect")
    """,
    second_order="softmax(x) + log_softmax(x)",
    z=[2, 0, 3, 0, -1, 0.5, 0, 4],
)

differentiated(
    "products",
    "a: f64[2, 3, 4], b: f64[4, 3]",
    """
    a @ b
    einsum("bii,ji->j", a[..., 1:], b)
    scaled_dot_product_attention(a, a[::-1], b.T + a, is_causal=true)
    """,
    second_order="tanh(b.T @ b)",
)

differentiated(
    "windows",
    "x: f64[1, 4, 7, 6], w: f64[4, 2, 3, 2]",
    """
    conv2d(x[:, :2], w, padding=1)
    conv2d(x, w, stride=[2, 3], padding=[1, 0], groups=2)
    conv2d(x[:, :2], w, stride=[2, 1], padding=2, dilation=[2, 3])
    conv2d(x[:, :2], w, stride=2, padding=1, dilation=2)
    conv_transpose2d(x, w, stride=2, padding=1)
    max_pool2d(x, 2)
    max_pool2d(x, 3, 2, 1) + avg_pool2d(x, 3, 2, 1)
    """,
    second_order="conv2d(x[:, :2], ones([1, 2, 3, 3], f64), stride=2, padding=1) ** 2",
)

differentiated(
    "gathers",
    "x: f64[4, 5], v: f64[6], i: i32[6], j: i64[6]",
    """
    x[i, 1::2]
    x[i, j]
    scatter_add(x[0], 0, j, v)
    cross_entropy(x, abs(j[:4]))
    """,
    second_order="cross_entropy(x, abs(j[:4])) + x[i[:4], j[2:]] ** 3",
    i=integers(-4, 4),
    j=integers(-4, 5),
)

# Small whole numbers keep every sum exact, at sizes that the contraction schedules take.
case(
    "gradient_contractions",
    "x: f32[2, 8, 15, 15], w: f32[16, 8, 3, 3], g: f32[2, 16, 8, 8]",
    """
    total = sum(conv2d(x, w, stride=2, padding=1) * g)  =>  pass
    grad(total, x)  =>  conv_transpose2d(g, w, stride=2, padding=1)
    grad(total, w)  =>  einsum("nchwij,nfhw->fcij", windows(x, 3, 2, 1, 1), g)
    """,
    x=integers(-3, 4),
    w=integers(-3, 4),
    g=integers(-3, 4),
)

case(
    "gradient_in_halves",
    "x: f16[48, 64], w: f32[64, 32], g: f16[48, 32], k: i32[48]",
    """
    total = sum((x @ astype(w, f16)) * g) + sum(x[k])  =>  pass
    grad(total, x)  =>  g @ w.T + bincount(k, minlength=48)[:, none]
    grad(total, w)  =>  x.T @ g  # dtype=f32
    """,
    x=integers(-3, 4),
    w=integers(-3, 4),
    g=integers(-3, 4),
    k=integers(0, 48),
)

# The slope of tanh is 1 - y * y, where a driver's y may be 5 units in the last place below 1.
case(
    "gradient_at_extremes",
    "x: f32[8], p: f32[2, 4], t: i64[2], ties: f32[1, 1, 2, 2]",
    """
    grad(sum(sigmoid(x)), x)  =>  sigmoid(x) * sigmoid(-x)
    grad(sum(tanh(x)), x)  =>  cosh(x) ** -2  # atol=6e-7
    grad(sum(gelu(x)), x)  =>  (x > 0) * 1.0
    grad(sum(gelu(x, approximate="tanh")), x)  =>  (x > 0) * 1.0
    grad(sum(silu(x)), x)  =>  sigmoid(x) + x * sigmoid(x) * sigmoid(-x)
    grad(sum(softplus(x)), x)  =>  sigmoid(x)
    grad(sum(elu(x)), x)  =>  exp(minimum(x, 0))
    grad(sum(x * stop_gradient(x)), x)  =>  x
    grad(sum(softmax(p) * p[1]) + sum(logsumexp(p, 1)), p)[0]  =>  softmax(p)[0]
    grad(sum(cross_entropy(p, t)), p)  =>  softmax(p) - one_hot(t, 4)
    grad(sum(relu(ties)) + vector_norm(ties) + sum(abs(ties)), ties)  =>  0 * ties
    grad(vector_norm(ties, ord=3) + sum(vector_norm(ties, 2, true, 0.5)), ties)  =>  0 * ties
    grad(max(ties), ties)  =>  0 * ties + 0.25
    grad(sum(max_pool2d(ties, 2)), ties)  =>  [[[[1.0, 0], [0, 0]]]]
    """,
    x=[50, -200, -13.24, 200, 1e4, -1e4, 1e30, -1e30],
    p=[3e10, 1, -float("inf"), 3, -1e4, -1e4, -1e4, -1e4],
    t=[1, 2],
    ties=[0, 0, 0, 0],
    near=4,
)

case(
    "gradient_of_nothing",
    "x: f32[3, 3], e: f32[0, 3]",
    ["grad(sum(repeat(x[1:1], 2, axis=0)), x)  =>  0 * x", "grad(sum(pad(concat([e, e]), 1)), e)  =>  e"],
)
