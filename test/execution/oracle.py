"""What a case's lines mean in Python: NumPy's names, and here those that it lacks or spells otherwise."""

import builtins
import itertools
import math
import warnings
from contextlib import contextmanager

import numpy as np
from dtypes import FLOATS, NAMES, STORAGE, stored

REDUCTIONS = ("sum", "mean", "prod", "max", "min", "any", "all", "var", "std")


@contextmanager
def quiet():
    """NaNs, overflows and empty means are wanted here."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def axes(axis):
    return tuple(axis) if isinstance(axis, list) else axis


def reduction(name):
    def reduce(x, axis=None, **options):
        if name in ("max", "min") and x.dtype.kind == "f":
            options["initial"] = -np.inf if name == "max" else np.inf
        return getattr(np, name)(x, axis=axes(axis), **options)

    return reduce


def names():
    own = {name: value for name, value in globals().items() if callable(value)}
    words = {"true": True, "false": False, "none": None, "np": np, "bool": bool, "bf16": "bf16"}
    return vars(np) | own | {name: reduction(name) for name in REDUCTIONS} | STORAGE | words


# Elementwise


def widened(value):
    value = np.asarray(value)
    return value.astype(np.float64) if value.dtype.kind == "f" else value


def astype(x, dtype):
    name = dtype if isinstance(dtype, str) else NAMES[np.dtype(dtype)]
    if name in (*FLOATS, "bool") or x.dtype.kind != "f":
        return stored(x, name)
    info = np.iinfo(dtype)
    return np.clip(np.nan_to_num(x).astype(np.longdouble), info.min, info.max).astype(dtype)


def integer_power(x, y):
    """A negative power truncates."""
    fraction = np.where(np.abs(x) == 1, np.where(y % 2 == 0, 1, x), 0).astype(x.dtype)
    return np.where(y < 0, fraction, x ** np.maximum(y, 0))


def in_doubles(function, x):
    return np.vectorize(function, otypes=[np.float64])(x.astype(np.float64))


def erf(x):
    return in_doubles(math.erf, x)


def rsqrt(x):
    return 1 / np.sqrt(x)


def squared_difference(x, y):
    return (x - y) * (x - y)


def add_n(terms):
    return builtins.sum(terms[1:], terms[0])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def relu6(x):
    return np.clip(x, 0, 6)


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    return 0.5 * x * in_doubles(math.erfc, -x / math.sqrt(2))


def silu(x):
    return x * sigmoid(x)


def softplus(x):
    return np.logaddexp(x, 0)


# Shapes and reductions


def one_hot(indices, classes):
    return (indices[..., None] == np.arange(classes)).astype(np.int64)


def sum_to(x, shape):
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)


def logsumexp(x, axis=None, keepdims=False):
    return np.log(np.exp(x.astype(np.longdouble)).sum(axes(axis), keepdims=keepdims))  # overflows past 11,000


# Networks


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def nll_loss(logp, target):
    return -np.take_along_axis(logp, target[:, None], 1)[:, 0]


def cross_entropy(x, target):
    return nll_loss(log_softmax(x), target) if target.dtype.kind in "iu" else -(target * log_softmax(x)).sum(-1)


def standardize(x, axis, eps):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + eps)


def layer_norm(x, shape, weight=1, bias=0, eps=1e-5):
    return standardize(x, tuple(range(-len(shape), 0)), eps) * weight + bias


def rms_norm(x, shape, weight, eps):
    return x / np.sqrt((x * x).mean(tuple(range(-len(shape), 0)), keepdims=True) + eps) * weight


def channels(vector, x):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def batch_norm(x, mean, variance, weight, bias, training=False, eps=1e-5):
    if training:
        x = standardize(x, (0, *range(2, x.ndim)), eps)
    else:
        x = (x - channels(mean, x)) / np.sqrt(channels(variance, x) + eps)
    return x * channels(weight, x) + channels(bias, x)


def windows(x, size, stride, padding, dilation, fill=0):
    """[N, C, H, W] as [N, C, row, column, window's row, window's column]."""
    size, stride, padding, dilation = (np.broadcast_to(each, 2) for each in (size, stride, padding, dilation))
    x = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    every = np.lib.stride_tricks.sliding_window_view(x, (size - 1) * dilation + 1, axis=(2, 3))
    return every[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def conv2d(x, w, b=None, stride=1, padding=0, dilation=1, groups=1):
    parts = zip(
        np.split(windows(x, w.shape[2:], stride, padding, dilation), groups, 1), np.split(w, groups), strict=True
    )
    y = np.concatenate([np.einsum("nchwij,fcij->nfhw", *part, optimize=True) for part in parts], 1)
    return y if b is None else y + channels(b, y)


def conv1d(x, w, b=None, stride=1, padding=0, dilation=1):
    return conv2d(x[:, :, None], w[:, :, None], b, stride, [0, padding], dilation)[:, :, 0]


def conv_transpose2d(x, w, b=None, stride=1, padding=0, output_padding=0):
    """Each input pixel adds a scaled copy of the filter to the output."""
    rows, columns = (stride * (size - 1) + 1 for size in x.shape[2:])
    height, width = rows + w.shape[2] - 1 + output_padding, columns + w.shape[3] - 1 + output_padding
    y = np.zeros((x.shape[0], w.shape[1], height, width))
    for i, j in itertools.product(*map(range, w.shape[2:])):
        y[:, :, i : i + rows : stride, j : j + columns : stride] += np.einsum("nchw,cf->nfhw", x, w[:, :, i, j])
    y = y[:, :, padding : height - padding, padding : width - padding]
    return y if b is None else y + channels(b, y)


def max_pool2d(x, size, stride=None, padding=0, dilation=1):
    return windows(x, size, stride or size, padding, dilation, -np.inf).max((4, 5))


def avg_pool2d(x, size, stride=None, padding=0):
    return windows(x, size, stride or size, padding, 1).mean((4, 5))


def scaled_dot_product_attention(q, k, v, attn_mask=None, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        k, v = (np.repeat(each, q.shape[1] // each.shape[1], 1) for each in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    if is_causal:
        attn_mask = np.tri(*scores.shape[-2:], dtype=bool)
    if attn_mask is not None:
        scores = np.where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask
    return np.where(np.isneginf(scores).all(-1, keepdims=True), 0, softmax(scores)) @ v


def resizing_matrix(length, size, step, mode, align_corners, antialias):
    """The weight of each input in each output, along one axis."""
    outputs, inputs = np.arange(size)[:, None], np.arange(length)
    if mode.startswith("nearest"):
        source = np.float32(outputs + 0.5 * (mode != "nearest")) * np.float32(step)
        return inputs == np.minimum(np.floor(source), length - 1)
    if align_corners:
        step = (length - 1) / (size - 1) if size > 1 else 0

    def kernel(distance):
        d, a = np.abs(distance), -0.5 if antialias else -0.75
        cubic = np.where(d < 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)) * (d < 2)
        return cubic if mode == "bicubic" else np.maximum(1 - d, 0)

    if mode == "area":
        weights = (inputs >= outputs * length // size) & (inputs < -(-(outputs + 1) * length // size))
    elif antialias:
        weights = kernel((inputs + 0.5 - (outputs + 0.5) * step) / builtins.max(step, 1))
    else:
        padded = np.arange(-2, length + 2)
        source = outputs * step if align_corners else (outputs + 0.5) * step - 0.5
        weights = kernel(padded - source) @ (np.clip(padded, 0, length - 1)[:, None] == inputs)
    return weights / weights.sum(1, keepdims=True)


def interpolate(
    x, size=None, scale_factor=None, mode="nearest", align_corners=False, recompute_scale_factor=False, antialias=False
):
    for axis, given in enumerate(np.broadcast_to(scale_factor or size, x.ndim - 2), 2):
        length = x.shape[axis]
        new = math.floor(length * given) if scale_factor else given
        step = 1 / given if scale_factor and not recompute_scale_factor else length / new
        x = np.moveaxis(
            np.tensordot(resizing_matrix(length, new, step, mode, align_corners, antialias), x, (1, axis)), 0, axis
        )
    return x


# Order


def argsort(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def sort(x, axis=-1, descending=False):
    return np.take_along_axis(x if axis is not None else x.ravel(), argsort(x, axis, descending), axis or 0)


def topk(x, k, axis=-1, largest=True):
    positions = np.take(argsort(x, axis, largest), np.arange(k), axis)
    return np.take_along_axis(x, positions, axis), positions


# Gradients and scatters


def probe(y):
    """One number in which each element counts differently. cases/gradients.py spells the same for Clinker."""
    return (y * (np.arange(y.size).reshape(y.shape) % 7 - 2.5)).sum()


def slope(function, x, step=1e-6):
    """The gradient of the probe of a function, by central differences."""
    nudges = step * np.eye(x.size, dtype=x.dtype).reshape(x.size, *x.shape)
    rises = [probe(function(x + nudge)) - probe(function(x - nudge)) for nudge in nudges]
    return np.array(rises, x.dtype).reshape(x.shape) / (2 * step)


def curvature(function, x, step=1e-4):
    """The gradient of the probe of the slope: how the slope changes along the probe's weights."""
    along = step * slope(lambda same: same, x).round(1)
    return (slope(function, x + along / 10, step) - slope(function, x - along / 10, step)) / (step / 5)


def scatter_add(x, axis, index, src):
    at = list(np.indices(index.shape))
    values = np.broadcast_to(src, index.shape) if np.isscalar(src) else src[*at]
    at[axis] = index
    result = x.copy()
    np.add.at(result, tuple(at), values)
    return result


def assigned(x, index, value):
    result = x.copy()
    result[index] = value
    return result
