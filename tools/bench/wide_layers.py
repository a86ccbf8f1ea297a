"""The wide benchmark's layers of language and vision models."""

from registry import Array, Ops, Results, f16, f32, indices, positive, wide

# Language models.


@wide(lambda t, h: [f32(t, h, 128), f32(128), f32(t, 1, 64), f32(t, 1, 64)], (8000, 40), (1000, 40), (7, 8))
def rmsnorm_rope(ops: Ops, x: Array, gain: Array, cosine: Array, sine: Array) -> Results:
    y = x * ops.rsqrt(ops.mean(x * x, (2,)) + 1e-6) * gain
    low, high = y[:, :, :64], y[:, :, 64:]
    return ops.concat([low * cosine - high * sine, high * cosine + low * sine], 2)


@wide(lambda t, d: [f16(t, d), f16(t, d), f16(d)], (8192, 5120), (1024, 5120), (3, 2048))
def add_rmsnorm_f16(ops: Ops, x: Array, residual: Array, gain: Array) -> Results:
    total = ops.to_f32(x) + ops.to_f32(residual)
    y = total * ops.rsqrt(ops.mean(total * total, (1,)) + 1e-6) * ops.to_f32(gain)
    return ops.cast(total, "float16"), ops.cast(y, "float16")


@wide(lambda t, d: [f16(t, 2 * d)], (4096, 11008), (512, 11008), (5, 1376))
def swiglu_f16(ops: Ops, x: Array) -> Results:
    half = x.shape[1] // 2
    return ops.silu(x[:, :half]) * x[:, half:]


@wide(lambda b, h, s: [f32(b, h, s, s), ("bool", (b, 1, 1, s))], (24, 12, 384), (4, 12, 384), (1, 4, 37))
def masked_softmax(ops: Ops, scores: Array, keep: Array) -> Results:
    return ops.softmax(ops.where(keep, scores * 0.125, -1e9))


@wide(
    lambda b, h, s: [f16(b, h, 1, 128), f16(b, h, s, 128), f16(b, h, s, 128)], (16, 32, 1500), (2, 16, 1500), (1, 8, 99)
)
def cached_attention_f16(ops: Ops, q: Array, k: Array, v: Array) -> Results:
    return ops.attention(q, k, v)


@wide(lambda b, h, s: [f16(b, h, s, 128)] * 3, (4, 16, 2000), (1, 8, 500), (1, 4, 70))
def causal_attention_f16(ops: Ops, q: Array, k: Array, v: Array) -> Results:
    return ops.attention(q, k, v, is_causal=True)


@wide(lambda b, s, h: [f16(b, s, 3, h, 64), f16(3, h, 64)], (48, 512, 12), (8, 512, 12), (1, 19, 6))
def split_heads_f16(ops: Ops, qkv: Array, bias: Array) -> Results:
    heads = ops.permute(qkv + bias, (2, 0, 3, 1, 4))
    return heads[0], heads[1], heads[2]


@wide(
    lambda b, s, v, d: [indices(v, b, s), f32(v, d), f32(s, d)],
    (96, 512, 30522, 768),
    (16, 512, 8000, 768),
    (1, 21, 1000, 96),
)
def embedding_lookup(ops: Ops, ids: Array, table: Array, positions: Array) -> Results:
    return ops.take(table, ids) + positions


@wide(lambda t, v, d: [indices(v, t), f32(t, d), f32(v, d)], (32768, 30522, 768), (4096, 4000, 768), (50, 300, 96))
def embedding_gradient(ops: Ops, ids: Array, g: Array, total: Array) -> Results:
    return ops.add_rows(total, ids, g)


@wide(lambda t, d: [f32(t, d), f32(t, d), f32(d)], (32768, 1024), (4096, 1024), (30, 200), long_sums=True)
def layernorm_backward(ops: Ops, g: Array, x: Array, gain: Array) -> Results:
    centred = x - ops.mean(x, (1,))
    scale = ops.rsqrt(ops.mean(centred * centred, (1,)) + 1e-5)
    unit, inner = centred * scale, g * gain
    dx = (inner - ops.mean(inner, (1,)) - unit * ops.mean(inner * unit, (1,))) * scale
    return dx, ops.sum(g * unit, (0,)), ops.sum(g, (0,))


@wide(lambda t, v: [f32(t, v), indices(v, t)], (2048, 50257), (200, 50257), (4, 1000))
def token_loss(ops: Ops, logits: Array, label: Array) -> Results:
    return ops.class_loss(logits, label)


@wide(lambda t, d: [f32(t, d)], (16384, 4096), (2048, 4096), (6, 640), rounds=True)
def quantize_rows(ops: Ops, x: Array) -> Results:
    scale = ops.max(ops.abs(x), (1,)) / 127.0
    return ops.cast(ops.round(x / scale), "int8"), scale


@wide(lambda m, k: [("int8", (m, k)), positive(m), f32(k)], (28672, 8192), (8192, 4096), (300, 256), long_sums=True)
def quantized_gemv(ops: Ops, w: Array, scale: Array, x: Array) -> Results:
    return ops.sum(ops.to_f32(w) * x, (1,), keep=False) * scale


@wide(lambda t, k, n: [f16(t, k), f16(n, k)], (16, 8192, 14336), (16, 2048, 2048), (4, 256, 300))
def few_tokens_dense_f16(ops: Ops, x: Array, w: Array) -> Results:
    return x @ ops.permute(w, (1, 0))


@wide(lambda b, n: [f32(b, n, n)] * 2, (10000, 48), (1000, 48), (10, 9), long_sums=True)
def batched_matmul(ops: Ops, a: Array, b: Array) -> Results:
    return a @ b


# Vision models.


@wide(
    lambda n, c, h, w: [f32(n, c, h, w), f32(c, 1, 3, 3), f32(c, 1, 1)],
    (64, 144, 56, 56),
    (8, 144, 56, 56),
    (1, 32, 14, 14),
)
def depthwise_conv(ops: Ops, x: Array, w: Array, b: Array) -> Results:
    return ops.clip(ops.conv(x, w, None, 1, 1, groups=x.shape[1]) + b, 0.0, 6.0)


@wide(
    lambda n, c, h, w, f: [f32(n, c, h, w), f32(f, c, 3, 3)],
    (32, 96, 80, 80, 192),
    (2, 96, 80, 80, 192),
    (1, 12, 20, 20, 24),
    long_sums=True,
)
def strided_conv(ops: Ops, x: Array, w: Array) -> Results:
    return ops.silu(ops.conv(x, w, None, 2, 1))


@wide(
    lambda n, c, h, w, f: [f32(n, c, h, w), f32(f, c, 1, 1), f32(f, 1, 1), f32(n, f, h, w)],
    (64, 144, 56, 56, 24),
    (8, 144, 56, 56, 24),
    (1, 48, 14, 14, 16),
    long_sums=True,
)
def projection_conv(ops: Ops, x: Array, w: Array, b: Array, skip: Array) -> Results:
    return ops.conv(x, w, None, 1, 0) + b + skip


@wide(
    lambda n, c, h, w, f: [f32(n, c, h, w), f32(c, f, 4, 4)],
    (32, 128, 32, 32, 64),
    (2, 128, 32, 32, 64),
    (1, 16, 7, 7, 8),
    long_sums=True,
)
def transposed_conv(ops: Ops, x: Array, w: Array) -> Results:
    return ops.relu(ops.doubling_conv(x, w))


@wide(lambda n, c, h, w: [f32(n, c, h, w)], (64, 64, 112, 112), (8, 64, 112, 112), (1, 16, 27, 27))
def max_pool(ops: Ops, x: Array) -> Results:
    return ops.max_pool(x, 3, 2, 1)


@wide(lambda n, c, h, w: [f32(n, c, h, w)], (512, 2048, 7, 7), (64, 2048, 7, 7), (1, 1280, 7, 7))
def global_average_pool(ops: Ops, x: Array) -> Results:
    return ops.mean(x, (2, 3))


@wide(
    lambda n, c, h, w: [f32(n, c, h, w), f32(c, 1, 1), f32(c, 1, 1)],
    (96, 128, 56, 56),
    (12, 128, 56, 56),
    (4, 16, 9, 9),
)
def batch_norm_training(ops: Ops, x: Array, gain: Array, bias: Array) -> Results:
    centred = x - ops.mean(x, (0, 2, 3))
    return ops.relu(centred * ops.rsqrt(ops.mean(centred * centred, (0, 2, 3)) + 1e-5) * gain + bias)


@wide(
    lambda n, c, h, w: [f32(n, 32 * c, h, w), f32(32 * c), f32(32 * c)], (24, 10, 64, 64), (4, 10, 64, 64), (1, 2, 8, 8)
)
def group_norm_silu(ops: Ops, x: Array, gain: Array, bias: Array) -> Results:
    return ops.silu(ops.group_norm(x, 32, gain, bias))


@wide(lambda n, c, h, w: [f32(n, c, h, w)], (16, 64, 90, 160), (2, 64, 90, 160), (1, 8, 15, 20))
def upsample_bilinear(ops: Ops, x: Array) -> Results:
    return ops.doubled(x)


@wide(lambda n, c, h, w: [f32(n, 4 * c, h, w)], (4, 16, 270, 480), (1, 12, 270, 480), (1, 3, 18, 25))
def pixel_shuffle(ops: Ops, x: Array) -> Results:
    n, channels, h, w = x.shape
    blocks = x.reshape((n, channels // 4, 2, 2, h, w))
    return ops.permute(blocks, (0, 1, 4, 2, 5, 3)).reshape((n, channels // 4, 2 * h, 2 * w))


@wide(lambda n, c, h, w: [f32(n, c, h, w), f32(n, 2 * c, h, w)], (12, 64, 125, 125), (2, 64, 125, 125), (1, 8, 15, 15))
def concat_pad(ops: Ops, skip: Array, x: Array) -> Results:
    return ops.pad(ops.concat([skip, x], 1), ((0, 0), (0, 0), (1, 1), (1, 1)))
