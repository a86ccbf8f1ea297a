"""One token of distilgpt2 with a key-value cache, for PyTorch. The weights and the cache are made up."""

import math

import numpy as np
from networks import Array, Ops

WIDTH, HEADS, LAYERS, CONTEXT, WORDS = 768, 12, 6, 1024, 50257
PERIOD = 1000003


def made_up_network(ops: Ops) -> tuple:
    """As models/decoder.clk has it, but with one matrix for the queries, keys and values."""
    k = np.arange(PERIOD)
    table = np.float32((k * k * 31 + k * 17) % PERIOD % 1021 / 510 - 1)

    def made_up(shape: tuple[int, ...], seed: int, spread: float, mean: float = 0) -> np.ndarray:
        return np.resize(np.roll(table, -1000 * seed) * np.float32(spread) + np.float32(mean), shape)

    def pair(shape: tuple[int, ...], *seeds: int) -> list[Array]:
        spread, mean = (0.1, 1) if len(shape) == 1 else (1 / math.sqrt(shape[1]), 0)
        weights = [made_up(shape, seed, spread, mean) for seed in seeds]
        biases = [made_up(shape[:1], seed + 100, 0.1) for seed in seeds]
        return [ops.upload(np.concatenate(parts)) for parts in (weights, biases)]

    def layer(i: int) -> list:
        vector, square, first = (WIDTH,), (WIDTH, WIDTH), 8 * i
        attention = [pair(vector, first), pair(square, first + 1, first + 2, first + 3), pair(square, first + 4)]
        perceptron = [pair(vector, first + 5), pair((4 * WIDTH, WIDTH), first + 6), pair((WIDTH, 4 * WIDTH), first + 7)]
        caches = [ops.upload(made_up((HEADS, CONTEXT, WIDTH // HEADS), seed + i, 1))[None] for seed in (50, 60)]
        return [*attention, *perceptron, *caches]

    words, places = ops.upload(made_up((WORDS, WIDTH), 70, 0.1)), ops.upload(made_up((CONTEXT, WIDTH), 71, 0.1))
    return words, places, [layer(i) for i in range(LAYERS)], pair((WIDTH,), 72)


def attend(ops: Ops, q: Array, keys: Array, values: Array) -> Array:
    """PyTorch's own f32 attention is slow for one query: spelled out, a compiled token takes half as long."""
    if q.element_size() == 2:
        return ops.attention(q, keys, values)
    shares = ((q * keys).sum(-1, keepdim=True) / math.sqrt(WIDTH // HEADS)).softmax(2)
    return (shares * values).sum(2)


def gpt2_token(ops: Ops, text: Array) -> tuple[Array, Array]:
    """The length of the text is fixed when this is compiled, so it reads no more of the cache than is filled."""
    if not hasattr(ops, "network"):
        ops.network = made_up_network(ops)
    words, places, layers, last_norm = ops.network
    seen = len(text)
    x = words[text[-1:]] + places[seen - 1]
    for first_norm, qkv, mix, second_norm, up, down, keys, values in layers:
        q, k, v = ops.linear(ops.layernorm(x, *first_norm), *qkv).reshape(3, 1, HEADS, 1, -1)
        keys[:, :, seen - 1 : seen], values[:, :, seen - 1 : seen] = k, v
        x = x + ops.linear(attend(ops, q, keys[:, :, :seen], values[:, :, :seen]).reshape(1, WIDTH), *mix)
        x = x + ops.linear(ops.gelu(ops.linear(ops.layernorm(x, *second_norm), *up)), *down)
    logits = ops.linear(ops.layernorm(x, *last_norm), words)[0]
    return logits, logits.argmax()
