"""The operators that workloads are written in, as each peer has them. Where a peer has a fused operator, it is used."""

from registry import Array, Ops

UNARY = ("abs", "sin", "cos", "asin", "exp", "log", "sqrt", "tanh", "round", "clip", "argmin")


def summed(x: Array, axes: tuple[int, ...], keep: bool = True) -> Array:
    return x.sum(axes, keepdim=keep)


def torch_ops() -> Ops:
    import torch
    import torch.nn.functional as nn

    def counts(x: Array, bins: int) -> Array:
        """bincount waits for the host, so no CUDA graph can hold it; histc is its twin that does not."""
        if x.is_cuda and not torch.compiler.is_compiling():
            return torch.histc(x, bins, 0, bins).int()
        return x.new_zeros(bins, dtype=torch.int32).index_add(0, x, torch.ones_like(x, dtype=torch.int32))

    return Ops(
        **{name: getattr(torch, name) for name in (*UNARY, "erf", "sigmoid", "relu", "permute", "rsqrt")},
        **{name: getattr(torch, name) for name in ("where", "stack", "concat", "roll")},
        sum=summed,
        mean=lambda x, axes: x.mean(axes, keepdim=True),
        max=lambda x, axes: x.amax(axes, keepdim=True),
        cumsum=lambda x, axis: x.cumsum(axis, dtype=x.dtype),
        gelu=lambda x: nn.gelu(x, approximate="tanh"),
        silu=nn.silu,
        to_f32=lambda x: x.float(),
        cast=lambda x, dtype: x.to(getattr(torch, dtype)),
        softmax=lambda x: x.softmax(-1),
        log_softmax=lambda x: x.log_softmax(-1),
        class_loss=lambda x, label: nn.cross_entropy(x, label.long(), reduction="none"),
        layernorm=lambda x, g, b: nn.layer_norm(x, g.shape, g, b),
        group_norm=nn.group_norm,
        attention=nn.scaled_dot_product_attention,
        conv=nn.conv2d,
        conv3x3=lambda x, w: nn.conv2d(x, w, padding=1),
        doubling_conv=lambda x, w: nn.conv_transpose2d(x, w, stride=2, padding=1),
        max_pool=nn.max_pool2d,
        doubled=lambda x: nn.interpolate(x, scale_factor=2, mode="bilinear"),
        pad=lambda x, widths: nn.pad(x, [width for pair in reversed(widths) for width in pair]),
        repeat_each=torch.repeat_interleave,
        take=lambda table, ids: nn.embedding(ids, table) if table.ndim == 2 else table[ids],
        add_rows=lambda x, ids, rows: x.index_add(0, ids, rows),
        counts=counts,
        sort=lambda x: tuple(x.sort(stable=True)),
        topk=lambda x, k: tuple(x.topk(k)),
    )


def xla_ops(gpu: bool) -> Ops:
    import jax
    import jax.numpy as jnp
    from jax import lax

    def attention(*qkv: Array, is_causal: bool = False) -> Array:
        if gpu:
            return jax.nn.dot_product_attention(*qkv, is_causal=is_causal, implementation="cudnn")
        singles = (x.astype(jnp.float32) for x in qkv)
        return jax.nn.dot_product_attention(*singles, is_causal=is_causal).astype(jnp.float16)

    def conv(x: Array, w: Array, _: None, stride: int, padding: int, groups: int = 1) -> Array:
        return lax.conv_general_dilated(x, w, (stride,) * 2, [(padding,) * 2] * 2, feature_group_count=groups)

    def group_norm(x: Array, groups: int, gain: Array, bias: Array) -> Array:
        unit = jax.nn.standardize(x.reshape(x.shape[0], groups, -1)).reshape(x.shape)
        return unit * gain[:, None, None] + bias[:, None, None]

    def max_pool(x: Array, size: int, stride: int, padding: int) -> Array:
        margins = [(0, 0)] * 2 + [(padding, padding)] * 2
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, size, size), (1, 1, stride, stride), margins)

    def doubling_conv(x: Array, w: Array) -> Array:
        return lax.conv_general_dilated(x, w.swapaxes(0, 1)[:, :, ::-1, ::-1], (1, 1), [(2, 2)] * 2, (2, 2))

    return Ops(
        **{name: getattr(jnp, name) for name in (*UNARY, "where", "stack", "roll", "cumsum", "pad")},
        **{name: getattr(jax.nn, name) for name in ("sigmoid", "relu", "gelu", "silu", "softmax", "log_softmax")},
        erf=jax.scipy.special.erf,
        concat=jnp.concatenate,
        rsqrt=lax.rsqrt,
        permute=jnp.transpose,
        sum=lambda x, axes, keep=True: x.sum(axes, keepdims=keep),
        mean=lambda x, axes: x.mean(axes, keepdims=True),
        max=lambda x, axes: x.max(axes, keepdims=True),
        to_f32=lambda x: x.astype(jnp.float32),
        cast=lambda x, dtype: x.astype(dtype),
        class_loss=lambda x, label: jax.nn.logsumexp(x, 1) - jnp.take_along_axis(x, label[:, None], 1)[:, 0],
        layernorm=lambda x, g, b: jax.nn.standardize(x) * g + b,
        group_norm=group_norm,
        attention=attention,
        conv=conv,
        conv3x3=lambda x, w: conv(x, w, None, 1, 1),
        doubling_conv=doubling_conv,
        max_pool=max_pool,
        doubled=lambda x: jax.image.resize(x, (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]), "bilinear"),
        repeat_each=jnp.repeat,
        take=lambda table, ids: table[ids],
        add_rows=lambda x, ids, rows: x.at[ids].add(rows),
        counts=lambda x, bins: jnp.bincount(x, length=bins),
        sort=lambda x: tuple(lax.sort_key_val(x, lax.broadcasted_iota(jnp.int32, x.shape, 1))),
        topk=lambda x, k: tuple(lax.top_k(x, k)),
    )


def tinygrad_ops() -> Ops:
    from tinygrad import Tensor

    def group_norm(x: Array, groups: int, gain: Array, bias: Array) -> Array:
        unit = x.reshape(x.shape[0], groups, -1).layernorm().reshape(x.shape)
        return unit * gain[:, None, None] + bias[:, None, None]

    names = (*UNARY, "erf", "sigmoid", "relu", "gelu", "silu", "softmax", "log_softmax", "permute", "rsqrt")
    return Ops(
        **{name: getattr(Tensor, name) for name in (*names, "where", "roll", "cumsum", "pad", "cast")},
        sum=summed,
        mean=lambda x, axes: x.mean(axes, keepdim=True),
        max=lambda x, axes: x.max(axes, keepdim=True),
        concat=lambda xs, axis: Tensor.cat(*xs, dim=axis),
        stack=lambda xs, axis: Tensor.stack(*xs, dim=axis),
        to_f32=Tensor.float,
        class_loss=lambda x, label: x.sparse_categorical_crossentropy(label, reduction="none"),
        layernorm=lambda x, g, b: x.layernorm() * g + b,
        group_norm=group_norm,
        attention=Tensor.scaled_dot_product_attention,
        conv=lambda x, w, b, stride, padding, groups=1: x.conv2d(w, b, groups, stride, padding=padding),
        conv3x3=lambda x, w: x.conv2d(w, padding=1),
        doubling_conv=lambda x, w: x.conv_transpose2d(w, stride=2, padding=1),
        max_pool=lambda x, size, stride, padding: x.max_pool2d(size, stride, padding=padding),
        doubled=lambda x: x.interpolate((2 * x.shape[2], 2 * x.shape[3])),
        repeat_each=Tensor.repeat_interleave,
        take=lambda table, ids: table[ids],
        add_rows=lambda x, ids, rows: x.scatter_reduce(0, ids[:, None].expand(rows.shape), rows, "sum"),
        counts=lambda x, bins: x.one_hot(bins).sum(0),
    )
