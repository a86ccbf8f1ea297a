"""ResNet-18, MiniLM and distilgpt2 with made-up weights, written once for PyTorch and tinygrad.

Clinker and ONNX Runtime take the .onnx file that PyTorch exports from them. Batch norms are already
folded into the convolutions, for every contestant.
"""

import inspect
import math
import zlib
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

Ops = SimpleNamespace
Array = Any

# Weights repeat with this period, so that a prepared folder compresses to almost nothing.
PERIOD = 1021


def weight_source(convert: Callable[[np.ndarray], Array]) -> Callable[..., Array]:
    """Gives each name its weight, which `convert` makes a peer's tensor on the first call."""
    table, known = np.random.default_rng(0).standard_normal(PERIOD, np.float32), {}

    def weight(name: str, shape: tuple[int, ...], spread: float, mean: float = 0) -> Array:
        if name not in known:
            own = np.random.default_rng(zlib.crc32(name.encode())).permutation(table)
            known[name] = convert(np.resize(own * np.float32(spread) + np.float32(mean), shape))
        return known[name]

    return weight


def conv(ops: Ops, name: str, x: Array, shape: tuple[int, int, int], stride: int) -> Array:
    filters, channels, size = shape
    w = ops.weight(name, (filters, channels, size, size), (channels * size * size) ** -0.5)
    return ops.conv(x, w, ops.weight(name + ".bias", (filters,), 0.1), stride, size // 2)


def dense(ops: Ops, name: str, x: Array, inputs: int, outputs: int) -> Array:
    w = ops.weight(name, (outputs, inputs), inputs**-0.5)
    return ops.linear(x, w, ops.weight(name + ".bias", (outputs,), 0.1))


def norm(ops: Ops, name: str, x: Array, width: int) -> Array:
    return ops.layernorm(x, ops.weight(name, (width,), 0.1, 1), ops.weight(name + ".bias", (width,), 0.1))


def embed(ops: Ops, ids: Array, tokens: int, width: int) -> Array:
    return ops.weight("tokens", (tokens, width), 0.1)[ids] + ops.weight("places", (512, width), 0.1)[: ids.shape[1]]


def attend(ops: Ops, qkv: list[Array], width: int, **masking: Any) -> Array:
    batch, length = qkv[0].shape[:2]
    heads = [x.reshape(batch, length, 12, width // 12).transpose(1, 2) for x in qkv]
    return ops.attention(*heads, **masking).transpose(1, 2).reshape(batch, length, width)


def resnet18(ops: Ops, image: Array) -> Array:
    x, channels = ops.max_pool(conv(ops, "stem", image, (64, 3, 7), 2).relu(), 3, 2, 1), 64
    for block, filters in enumerate((64, 64, 128, 128, 256, 256, 512, 512)):
        stride = filters // channels
        y = conv(ops, f"{block}.first", x, (filters, channels, 3), stride).relu()
        y = conv(ops, f"{block}.second", y, (filters, filters, 3), 1)
        skip = x if stride == 1 else conv(ops, f"{block}.skip", x, (filters, channels, 1), stride)
        x, channels = (y + skip).relu(), filters
    return dense(ops, "head", x.mean((2, 3)), channels, 1000)


def minilm(ops: Ops, ids: Array, mask: Array) -> Array:
    x = norm(ops, "embedding", embed(ops, ids, 30522, 384), 384)
    hidden = (1 - ops.like(mask[:, None, None, :], x)) * -1e4
    for layer in range(6):
        qkv = [dense(ops, f"{layer}.{part}", x, 384, 384) for part in "qkv"]
        y = dense(ops, f"{layer}.out", attend(ops, qkv, 384, attn_mask=hidden), 384, 384)
        x = norm(ops, f"{layer}.norm1", x + y, 384)
        y = dense(ops, f"{layer}.down", ops.exact_gelu(dense(ops, f"{layer}.up", x, 384, 1536)), 1536, 384)
        x = norm(ops, f"{layer}.norm2", x + y, 384)
    return x


def distilgpt2(ops: Ops, ids: Array) -> Array:
    x = embed(ops, ids, 50257, 768)
    for layer in range(6):
        qkv = dense(ops, f"{layer}.qkv", norm(ops, f"{layer}.norm1", x, 768), 768, 2304).split(768, 2)
        x = x + dense(ops, f"{layer}.out", attend(ops, qkv, 768, is_causal=True), 768, 768)
        y = ops.gelu(dense(ops, f"{layer}.up", norm(ops, f"{layer}.norm2", x, 768), 768, 3072))
        x = x + dense(ops, f"{layer}.down", y, 3072, 768)
    return ops.linear(norm(ops, "last", x, 768), ops.weight("tokens", (50257, 768), 0.1), None)


def add_torch_ops(ops: Ops, dtype: Any, device: Any) -> None:
    import torch
    import torch.nn.functional as nn

    def convert(array: np.ndarray) -> Array:
        tensor = torch.from_numpy(array).to(device, dtype)
        return tensor.contiguous(memory_format=torch.channels_last) if tensor.is_cuda and tensor.ndim == 4 else tensor

    ops.weight, ops.linear, ops.exact_gelu = weight_source(convert), nn.linear, nn.gelu
    ops.upload = convert
    ops.like = lambda x, other: x.to(other.dtype)


def add_tinygrad_ops(ops: Ops, dtype: str) -> None:
    from tinygrad import Tensor

    ops.weight = weight_source(lambda array: Tensor(array.astype(dtype)).realize())
    ops.linear = lambda x, w, b: x.linear(w.T, b)
    ops.exact_gelu = lambda x: 0.5 * x * (1 + (x / math.sqrt(2)).erf())
    ops.like = lambda x, other: x.cast(other.dtype)


def export(network: Callable, ops: Ops, arrays: list[np.ndarray], path: Path) -> None:
    """Writes the network with the run-time sizes B and, for text, L."""
    import torch

    class Whole(torch.nn.Module):
        def forward(self, *xs: Array) -> Array:
            return network(ops, *xs)

    add_torch_ops(ops, torch.float32, "cpu")
    arguments = tuple(torch.from_numpy(array[:1]) for array in arrays)
    inputs = dict(zip(list(inspect.signature(network).parameters)[1:], arguments, strict=True))
    network(ops, *arguments)
    axes = {name: {0: "B"} if x.is_floating_point() else {0: "B", 1: "L"} for name, x in inputs.items()}
    options: dict[str, Any] = {"input_names": list(inputs), "dynamic_axes": axes, "opset_version": 17}
    torch.onnx.export(Whole(), arguments, path, dynamo=False, **options)
