"""Makers of inputs. Each takes a random generator, a shape and a dtype's name."""

import math

import numpy as np
from dtypes import FLOATS, STORAGE

FLOAT_EDGES = [
    *(0.0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2, -2, 2.5, -2.5, 3, -5, 6, 1e-3, -1e-3),
    *(13.24, -13.24, 50, -200, 255.5, 40000, -40000, math.inf, -math.inf, math.nan),
]
WIDE_FLOAT_EDGES = [1e-12, 8388609, 3e9, -1e19]  # beyond f16


def ordinary(rng, shape, dtype):
    if dtype in FLOATS:
        return rng.standard_normal(shape, np.float64 if dtype == "f64" else np.float32)
    return rng.integers(0 if dtype[0] in "bu" else -9, 2 if dtype == "bool" else 10, shape)


def normal(mean, spread):
    return lambda rng, shape, dtype: mean + spread * ordinary(rng, shape, dtype)


def uniform(low, high):
    return lambda rng, shape, _: low + (high - low) * rng.random(shape, np.float32)


def integers(low, high):
    """From low up to, but without, high. Sums of small ones are exact in floats, whatever their order."""
    return lambda rng, shape, _: rng.integers(low, high, shape, np.int32)


def any_bits(rng, shape, dtype):
    """The whole range of an integer dtype."""
    if dtype == "bool":
        return ordinary(rng, shape, dtype)
    return np.frombuffer(rng.bytes(math.prod(shape) * STORAGE[dtype].itemsize), STORAGE[dtype]).reshape(shape)


def sprinkled(maker, value, share):
    return lambda rng, shape, dtype: np.where(rng.random(shape) < share, value, maker(rng, shape, dtype))


def edge_values(dtype):
    if dtype in FLOATS:
        return np.array(FLOAT_EDGES + ([] if dtype == "f16" else WIDE_FLOAT_EDGES))
    if dtype == "bool":
        return np.array([False, True])
    info = np.iinfo(STORAGE[dtype])
    values = [0, 1, -1, 2, -2, 3, 5, -5, 7, 19, info.bits - 1, info.bits, info.bits + 1, 100, 16777217, 2**53 + 1]
    values += [info.min, info.min + 1, info.max - 1, info.max]
    return np.array([value for value in values if info.min <= value <= info.max], STORAGE[dtype])


def edges(operand):
    """Operands 0 and 1 together run through every pair of edge values; random values follow."""

    def make(rng, shape, dtype):
        values = edge_values(dtype)
        paired = np.tile(values, len(values)) if operand == 0 else np.repeat(values, len(values))
        count = math.prod(shape)
        rest = (normal(0, 2) if dtype in FLOATS else any_bits)(rng, (count,), dtype)
        return np.concatenate([paired, rest])[:count].reshape(shape)

    return make
