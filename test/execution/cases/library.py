"""The library's less common functions and options, and the odd corners of indexing."""

from data import integers, uniform
from harness import case

case(
    "rearranging",
    "x: f32[M, N, 3]",
    """
    flatten(x, 1)  =>  x.reshape(M, N * 3)
    ravel(x)
    transpose(x)
    matrix_transpose(x)
    swapaxes(x, 0, -1)
    moveaxis(x, [0, 2], [1, 0])
    roll(x, 5)
    roll(x, [-1, 7], [0, 1])
    repeat(x, 2, axis=1)
    repeat(x, [2, 0, 1], axis=2)
    tile(x, [2, 1, 1, 2])
    diagonal(x, 1)  =>  linalg.diagonal(x, offset=1)
    diagonal(x, -2)  =>  linalg.diagonal(x, offset=-2)
    concatenate([x, x[:, :2]], 1)
    broadcast_arrays(x, [1.0, 2.0, 3.0])[1]
    zeros(broadcast_shapes([N, 1], [M, 1, 3]))
    """,
    runtime=[(0, 2), (1, 1), (4, 5)],
    fixed=[(3, 4)],
)
case(
    "pad_modes",
    "x: i32[M, N]",
    [f'pad(x, [[1, 2], [7, 9]], mode="{mode}")' for mode in ("edge", "reflect", "symmetric", "wrap")],
    runtime=[(1, 1), (2, 3), (4, 11)],
    fixed=[(3, 12)],
)
case(
    "slices_of_any_size",
    "x: i32[N]",
    [
        f"x[{start}:{stop}:{step}]"
        for start, stop in [("", ""), (2, -1), (-3, ""), ("", -4), (5, 1), (-1, -6), ("N - 3", "N // 2")]
        for step in (1, -1, 3, -2)
    ],
    runtime=[0, 1, 2, 4, 9],
)
case(
    "slice_assignment",
    "x: i32[M, N]",
    """
    a = x  =>  a = x.copy()
    a[::-2, 1::3] = x[::2, 1::3] + 1
    a[-1] += 5
    a[none, :, N // 2] = 7
    a[0][1:] = a[0][:-1]
    a
    x
    """,
    runtime=[(1, 1), (4, 7), (5, 2)],
)
case(
    "index_tensors_together",
    "x: f32[4, 5, 6], i: i32[2, 1], j: u8[3]",
    """
    x[i, j]
    x[i, :, j]
    x[:, i, j]
    x[1, :, j]
    x[:, i, ..., j]
    x[none, [0, -1], 2:, -2]
    take(x, i, axis=1)
    embedding(j, x[0])  =>  x[0][j]
    """,
    i=integers(-4, 4),
    j=integers(0, 5),
)
case(
    "spaced_values",
    "x: f32[N]",
    """
    linspace(-1, 2, N)
    linspace(0, 1, N, endpoint=false)
    arange(N, -2, -3)
    arange(0.5, 2, 0.25)
    meshgrid(x, [1, 2, 3])[0]
    meshgrid(x, [1, 2, 3], indexing="ij")[1]
    asarray([N, 2 * N])
    x * sqrt(N) + (N > 2)
    diff(x, n=2)
    """,
    runtime=[0, 1, 2, 7],
    near=4,
)
BY_NAME = ["add", "subtract", "multiply", "floor_divide", "equal", "not_equal", "less", "less_equal", "greater"]
BY_NAME += ["greater_equal", "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"]
case(
    "operators_by_name",
    "a: i32[40], b: i32[40]",
    [f"{name}(a, b & 7)" for name in BY_NAME]
    + ["bitwise_invert(a)", "positive(a)", "bitcast(a, u32)  =>  a.view(u32)", "count_nonzero(b & 1)"],
)
case(
    "special_pairs",
    "a: f32[7, 1], b: f32[7]",
    """
    hypot(a, b)
    logaddexp(a, b)
    copysign(a, b)
    signbit(b)
    divide(a, 2)
    exp2(b)
    b ** -0.5
    pow(b, 3)
    """,
    ulp=16,
    a=[0.0, -0.0, 3.0, -1e30, float("inf"), float("-inf"), float("nan")],
    b=[0.0, -0.0, 4.0, 1e30, float("inf"), float("-inf"), -1e-30],
)
case(
    "more_activations",
    "x: f32[6, 20], t: f32[6, 20]",
    """
    leaky_relu(x, 0.2)  =>  where(x < 0, 0.2 * x, x)
    elu(x)  =>  where(x > 0, x, expm1(x))
    selu(x)  =>  1.0507009873554805 * where(x > 0, x, 1.6732632423543772 * expm1(x))
    hardtanh(x)  =>  clip(x, -1, 1)
    hardsigmoid(x)  =>  clip(x / 6 + 0.5, 0, 1)
    hardswish(x)  =>  x * clip(x / 6 + 0.5, 0, 1)
    mish(x)  =>  x * tanh(softplus(x))
    logsigmoid(x)  =>  -softplus(-x)
    glu(x)  =>  x[:, :10] * sigmoid(x[:, 10:])
    normalize(x)  =>  x / linalg.norm(x, axis=1, keepdims=true)
    mse_loss(x, t)  =>  mean((x - t) ** 2)
    l1_loss(x, t, reduction="sum")  =>  sum(abs(x - t))
    binary_cross_entropy_with_logits(x, t)  =>  mean(t * softplus(-x) + (1 - t) * softplus(x))
    cumsum(x)
    cumprod(t, 0)
    cumulative_prod(t, axis=0, include_initial=true)
    """,
    near=16,
    x=uniform(-6, 6),
    t=uniform(0, 1),
)
case(
    "more_products",
    "a: f32[2, 3, 4], b: f32[4, 3, 5], v: f32[4]",
    """
    tensordot(a, b, [[1, 2], [1, 0]])
    tensordot(a, b, 1)
    dot(a, moveaxis(b, 0, 1))
    matmul(v, a.mT)
    a @ v
    linear(a, a[0], v[1:])  =>  a @ a[0].T + v[1:]
    trace(a, 1)  =>  linalg.trace(a, offset=1)
    einsum("...j,jkl,j->l...", a, b, v)
    einsum("jA,j", b[:, 0], v)
    einsum("iij", a[:, :2])
    vector_norm(a, 1, ord=3)  =>  linalg.vector_norm(a, axis=1, ord=3)
    vector_norm(a, ord=inf)  =>  max(abs(a))
    scal(2, v)  =>  2 * v
    """,
    near=16,
)
case(
    "loss_options",
    "x: f32[4, 3], k: i64[4], w: f32[3]",
    """
    kept = k != -100
    picked = -log_softmax(x)[arange(4), k * kept] * kept
    cross_entropy(x, k)  =>  picked
    cross_entropy(x, k, w, reduction="mean")  =>  sum(picked * w[k * kept]) / sum(w[k * kept] * kept)
    cross_entropy(x, k, label_smoothing=0.1)  =>  0.9 * picked - 0.1 * mean(log_softmax(x), 1) * kept
    cross_entropy(x.T[none], k[none])  =>  picked[none]
    """,
    near=16,
    k=[2, -100, 0, 1],
    w=uniform(0.5, 2),
)
case(
    "window_options",
    "x: f32[2, 4, 5, 6], w: f32[4, 2, 2, 3]",
    """
    conv2d(x, w, padding="same", groups=2)  =>  conv2d(pad(x, [[0, 0], [0, 0], [0, 1], [1, 1]]), w, groups=2)
    conv2d(x[0], w, groups=2)  =>  conv2d(x, w, groups=2)[0]
    conv3d(x[:, none], w[:1, none])[:, 0, 0]  =>  conv2d(x[:, :2], w[:1])[:, 0]
    conv_transpose2d(x, w, stride=2, groups=2)[:, 2:]  =>  conv_transpose2d(x[:, 2:], w[2:], stride=2)
    conv_transpose1d(x[:, :, 0], w[:, :, 0])  =>  conv_transpose2d(x[:, :, :1], w[:, :, :1])[:, :, 0]
    max_pool2d(x, 2, ceil_mode=true)  =>  max_pool2d(x[:, :, [0, 1, 2, 3, 4, 4]], 2)
    avg_pool2d(x, 2, ceil_mode=true)  =>  avg_pool2d(x[:, :, [0, 1, 2, 3, 4, 4]], 2)
    avg_pool2d(x, 3, 2, 1, count_include_pad=false)  =>  avg_pool2d(x, 3, 2, 1) / avg_pool2d(x * 0 + 1, 3, 2, 1)
    max_pool1d(x[0], 2)  =>  maximum(x[0, ..., ::2], x[0, ..., 1::2])
    avg_pool1d(x[0], 2)  =>  (x[0, ..., ::2] + x[0, ..., 1::2]) / 2
    group_norm(x, 2)  =>  standardize(x.reshape(2, 2, -1), 2, 1e-5).reshape(x.shape)
    instance_norm(x)  =>  standardize(x, (2, 3), 1e-5)
    """,
    near=16,
)
