"""Losses, norms, convolution, pooling and attention, alone and in small models."""

from data import integers, normal, uniform
from harness import case

case(
    "losses",
    "x: f32[M, N], k: i32[M], p: f32[M, N]",
    """
    log_softmax(x, axis=-1)
    cross_entropy(x, k)
    cross_entropy(x, p)
    nll_loss(x, k)
    """,
    runtime=[(0, 10), (50, 10), (3, 5003)],
    fixed=[(4, 32000)],
    near=16,
    x=normal(0, 5),
    k=integers(0, 10),
    p=uniform(0, 1),
)
case(
    "softmax_by_hand",
    "x: f32[M, N], keep: bool[N], t: f32",
    """
    z = where(keep, x / t, -inf)
    e = exp(z - max(z, axis=1, keepdims=true))
    e / sum(e, axis=1, keepdims=true)
    """,
    fixed=[(30, 500), (2, 100003)],
    ulp=128,
    t=0.7,
)
case("softmax_middle_axis", "x: f32[3, N, 21]", "softmax(x, axis=1)", fixed=[50], ulp=64)
for dtype in ("f16", "bf16", "f64"):
    case(f"softmax_{dtype}", f"x: {dtype}[9, 301]", "softmax(x, axis=1)", ulp=64)

case(
    "row_norms",
    "x: f32[M, N], r: f32[M, N], w: f32[N], b: f32[N]",
    ["layer_norm(x + r, [N], w, b)", "rms_norm(x, [N], w, eps=1e-6)"],
    runtime=[(0, 4), (100, 7), (9, 768), (2, 70001)],
    fixed=[(9, 768)],
    near=16,
)
case("layer_norm_two_axes", "x: f16[5, 6, 35]", "layer_norm(x, [6, 35])", near=16)
case(
    "batch_norm",
    "x: f32[N, C, H, 7], m: f32[C], v: f32[C], w: f32[C], b: f32[C]",
    ["batch_norm(x, m, v, w, b)", "batch_norm(x, none, none, w, b, training=true)"],
    runtime=[(6, 5, 9)],
    near=16,
    v=uniform(0.5, 2),
)

case(
    "conv3x3",
    "x: f32[N, C, H, W], w: f32[F, C, 3, 3], b: f32[F]",
    "relu(conv2d(x, w, b, padding=1))",
    runtime=[(0, 2, 3, 3, 2), (1, 1, 1, 1, 1), (2, 17, 13, 19, 33)],
    fixed=[(2, 32, 16, 24, 64), (1, 3, 15, 17, 5)],
    near=32,
)
for name, weights, options in (
    ("strided", "10, 12, 5, 3", "stride=[2, 3], padding=[2, 0]"),
    ("dilated", "10, 12, 3, 3", "dilation=2, padding=1"),
    ("grouped", "9, 4, 3, 3", "groups=3"),
    ("depthwise", "12, 1, 3, 3", "groups=12, padding=1, stride=2"),
    ("pointwise", "40, 12, 1, 1", "stride=1"),
):
    case(f"conv2d_{name}", f"x: f32[2, 12, 17, 22], w: f32[{weights}]", f"conv2d(x, w, {options})", near=32)
case("conv2d_f16", "x: f16[2, 16, 16, 16], w: f16[32, 16, 3, 3]", "conv2d(x, w, padding=1)", near=32)
case(
    "conv1d",
    "x: f32[2, 5, N], w: f32[7, 5, 4], b: f32[7]",
    "conv1d(x, w, b, stride=2, padding=3, dilation=2)",
    runtime=[1, 100],
    near=32,
)
case(
    "conv_transpose2d",
    "x: f32[2, 5, H, W], w: f32[5, 4, 3, 3], b: f32[4]",
    ["conv_transpose2d(x, w)", "conv_transpose2d(x, w, b, stride=2, padding=1, output_padding=1)"],
    fixed=[(7, 9)],
    near=32,
)
case(
    "pooling",
    "x: f32[2, 3, H, W]",
    """
    max_pool2d(x, 2)
    avg_pool2d(x, 2)                        # near=4
    max_pool2d(x, 3, stride=2, padding=1)
    avg_pool2d(x, 3, stride=2, padding=1)   # near=4
    """,
    runtime=[(2, 2), (13, 18)],
    fixed=[(16, 32)],
    x=normal(-1, 1),
)

ATTENTION = "scaled_dot_product_attention"
case(
    "attention",
    "q: f32[2, 2, L, 32], k: f32[2, 2, S, 32], v: f32[2, 2, S, 24]",
    f"{ATTENTION}(q, k, v)",
    runtime=[(1, 1), (1, 300), (70, 131)],
    near=64,
)
# The weights are rounded to f16 before they meet the values.
for name, options in (("plain", ""), ("causal", ", is_causal=true")):
    case(
        f"attention_f16_{name}",
        "q: f16[1, 2, S, 64], k: f16[1, 2, S, 64], v: f16[1, 2, S, 64]",
        f"{ATTENTION}(q, k, v{options})  # atol=2e-3",
        fixed=[256] if name == "plain" else [131],
    )


def mask_with_an_empty_row(rng, shape, _):
    mask = rng.random(shape) < 0.5
    mask[3] = False
    return mask


case(
    "attention_masked_and_grouped",
    "q: f32[1, 4, 33, 16], k: f32[1, 2, 70, 16], v: f32[1, 2, 70, 16], mask: bool[33, 70]",
    f"{ATTENTION}(q, k, v, attn_mask=mask, scale=0.5, enable_gqa=true)",
    near=64,
    mask=mask_with_an_empty_row,
)

# One query, as in decoding: no key, one group's keys, a large group's, and several groups'.
case(
    "attention_one_query",
    "q: f32[3, 1, 42], k: f32[3, S, 42], v: f32[3, S, 22], mask: bool[S]",
    f"{ATTENTION}(q, k, v, attn_mask=mask)",
    runtime=[0, 1, 200, 700, 1500],
    near=64,
)
case(
    "attention_few_queries",
    "q: f16[1, 4, 2, 64], k: f16[1, 2, 300, 64], v: f16[1, 2, 300, 64]",
    f"{ATTENTION}(q, k, v, enable_gqa=true)  # atol=2e-3",
)

# Each row of the product repeats the norm.
case(
    "norm_into_matrix_vector",
    "x: f32[96], g: f32[96], w: f32[70, 96], u: f32[96, 52]",
    ["w @ layer_norm(x, [96], g)", "softmax(g) @ u"],
    near=16,
)

case(
    "small_perceptron",
    "x: f32[N, 64], w1: f32[64, 64], w2: f32[64, 10]",
    "softmax(relu(x @ w1 / 8) @ w2 / 8, axis=-1)",
    runtime=[1, 300],
    fixed=[1],
    near=32,
)
case(
    "small_training_step",
    "x: f32[N, 4], y: f32[N, 3], w: f32[4, 3], b: f32[3]",
    ["e = (softmax(x @ w + b, axis=-1) - y) / N", "w - 0.1 * (x.T @ e)", "b - 0.1 * sum(e, axis=0)"],
    fixed=[150],
    near=8,
)

# Both results share a launch. The second has a barrier, and its last group hangs over the end.
case(
    "attention_beside_padding",
    "q: f32[8, 129], w: f32[129, 40], k: f32[40, 129], v: f32[40, 513]",
    ['pad(cumulative_sum(q, axis=1) @ w, [[1, 3], [0, 1]], mode="reflect")', f"{ATTENTION}(q, k, v)"],
    near=64,
)
