"""The wide benchmark's simulation, statistics and signal processing."""

from registry import Array, Ops, Results, f16, f32, f64, indices, positive, wide


@wide(lambda d, h, w: [f32(d, h, w)] * 2, (350, 350, 350), (180, 180, 180), (18, 18, 18))
def wave_stencil(ops: Ops, u: Array, before: Array) -> Results:
    inner = slice(1, -1)
    centre = u[inner, inner, inner]
    around = u[:-2, inner, inner] + u[2:, inner, inner] + u[inner, :-2, inner] + u[inner, 2:, inner]
    around = around + u[inner, inner, :-2] + u[inner, inner, 2:]
    return 2 * centre - before[inner, inner, inner] + 0.1 * (around - 6 * centre)


@wide(lambda n: [f32(n, 3), positive(n)], (12000,), (2500,), (100,), long_sums=True)
def nbody_forces(ops: Ops, position: Array, mass: Array) -> Results:
    apart = position[None, :, :] - position[:, None, :]
    inverse = ops.rsqrt(ops.sum(apart * apart, (2,)) + 0.01)
    return ops.sum(apart * (mass[None, :, None] * inverse * inverse * inverse), (1,), keep=False)


@wide(
    lambda n, k, d: [("grid", (n, d)), ("grid", (k, d))], (500000, 50, 32), (50000, 50, 32), (300, 5, 4), long_sums=True
)
def kmeans_step(ops: Ops, points: Array, centres: Array) -> Results:
    distances = ops.sum(centres * centres, (1,), keep=False) - 2 * (points @ ops.permute(centres, (1, 0)))
    nearest = ops.argmin(distances, 1)
    counts = ops.to_f32(ops.counts(nearest, centres.shape[0]))
    return ops.add_rows(centres, nearest, points) / (counts[:, None] + 1)


@wide(lambda p, s: [f32(p, s)], (250000, 252), (30000, 252), (200, 52), long_sums=True)
def lookback_option(ops: Ops, noise: Array) -> Results:
    path = ops.exp(ops.cumsum(0.0001 + 0.0126 * noise, 1))
    return ops.mean(ops.max(path, (1,)) - path[:, -1:], (0,))


@wide(lambda m, k: [f32(m, k), indices(m, m, k), f32(m)], (1000000, 27), (150000, 27), (400, 7))
def sparse_matvec(ops: Ops, values: Array, columns: Array, x: Array) -> Results:
    return ops.sum(values * ops.take(x, columns), (1,), keep=False)


@wide(lambda c, t: [f32(c, 1, 1, t), f32(1, 1, 1, 63)], (64, 441000), (4, 441000), (2, 1000), long_sums=True)
def fir_filter(ops: Ops, signal: Array, taps: Array) -> Results:
    return ops.conv(signal, taps, None, 1, 0)


@wide(lambda n, d: [f32(n, d)], (1000000, 50), (100000, 50), (500, 10), long_sums=True)
def covariance(ops: Ops, x: Array) -> Results:
    centred = x - ops.mean(x, (0,))
    return (ops.permute(centred, (1, 0)) @ centred) / (x.shape[0] - 1)


@wide(lambda q, n, d: [f32(q, d), f32(n, d)], (1000, 30000, 384), (200, 5000, 384), (3, 200, 96), long_sums=True)
def cosine_similarity(ops: Ops, queries: Array, items: Array) -> Results:
    a, b = (x * ops.rsqrt(ops.sum(x * x, (1,))) for x in (queries, items))
    return a @ ops.permute(b, (1, 0))


@wide(lambda n: [f32(n, 3), f32(3, 3), f32(3)], (12000000,), (2000000,), (1000,))
def transform_points(ops: Ops, points: Array, rotation: Array, shift: Array) -> Results:
    return points @ rotation + shift


@wide(lambda m, n: [f32(m, n, 2), f32(n, 2)], (10000, 2049), (2000, 2049), (8, 257))
def complex_multiply(ops: Ops, x: Array, h: Array) -> Results:
    a, b, c, d = x[:, :, 0], x[:, :, 1], h[:, 0], h[:, 1]
    return ops.stack([a * c - b * d, a * d + b * c], 2)


@wide(lambda m, n: [positive(m, n)], (8000, 5000), (1500, 5000), (10, 300))
def cumulative_rows(ops: Ops, x: Array) -> Results:
    return ops.cumsum(x, 1) / ops.sum(x, (1,))


@wide(lambda n: [indices(10, n)], (40000000,), (6000000,), (3000,))
def prefix_sum_i32(ops: Ops, counts: Array) -> Results:
    return ops.cumsum(counts, 0)


@wide(lambda n: [indices(1 << 30, n)], (40000000,), (6000000,), (3000,))
def hash_buckets_i32(ops: Ops, keys: Array) -> Results:
    h = (keys ^ ((keys >> 16) & 0xFFFF)) * 0x45D9F3B
    h = (h ^ ((h >> 16) & 0xFFFF)) * 0x45D9F3B
    return ((h ^ ((h >> 16) & 0xFFFF)) & 0x7FFFFFFF) % 1000003


@wide(lambda m, n: [f16(m, n), f16(n), f16(m, n)], (12000, 3000), (2000, 3000), (10, 300))
def gated_residual_f16(ops: Ops, x: Array, bias: Array, skip: Array) -> Results:
    return ops.tanh(x + bias) * ops.sigmoid(skip) + skip


@wide(lambda n: [f64(n)] * 4, (10000000,), (1000000,), (2000,))
def haversine_f64(ops: Ops, lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Results:
    north, east = ops.sin((lat2 - lat1) * 0.05), ops.sin((lon2 - lon1) * 0.05)
    return 12742.0 * ops.asin(ops.sqrt(north * north + ops.cos(lat1 * 0.1) * ops.cos(lat2 * 0.1) * east * east))


@wide(lambda n: [f64(n)] * 3, (12000000,), (2000000,), (2000,))
def conjugate_gradient_f64(ops: Ops, x: Array, r: Array, p: Array) -> Results:
    padded = ops.pad(p, ((1, 1),))
    product = 2 * p - padded[:-2] - padded[2:]
    before = ops.sum(r * r, (0,))
    step = before / ops.sum(p * product, (0,))
    r = r - step * product
    return x + step * p, r, r + ops.sum(r * r, (0,)) / before * p
