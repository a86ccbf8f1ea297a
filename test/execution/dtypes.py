"""Clinker's dtypes as NumPy holds them. bf16 travels as f32."""

import numpy as np

INTEGERS = ("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64")
FLOATS = ("f16", "bf16", "f32", "f64")
ALL = ("bool", *INTEGERS, *FLOATS)

STORAGE = {name: np.dtype(f"{name[0]}{int(name[1:]) // 8}") for name in (*INTEGERS, "f16", "f32", "f64")}
NAMES = {dtype: name for name, dtype in STORAGE.items()} | {np.dtype(bool): "bool"}
STORAGE |= {"bool": np.dtype(bool), "bf16": np.dtype("f4")}

BF16_DROPPED_BITS = 16


def stored(values, dtype):
    """The values as a tensor of this dtype holds them: floats round to nearest, ties to even."""
    with np.errstate(over="ignore"):
        if dtype != "bf16":
            return np.asarray(values).astype(STORAGE[dtype], copy=False)
        fraction, exponent = np.frexp(np.asarray(values, np.longdouble))
        return np.asarray(np.ldexp(np.rint(fraction * 256), exponent - 8)).astype(np.float32)


def ulp(values, dtype):
    """The gap between floats of this dtype at each value."""
    info = np.finfo(STORAGE[dtype])
    exponent = np.frexp(np.clip(np.abs(values), info.tiny, info.max))[1]
    dropped = BF16_DROPPED_BITS if dtype == "bf16" else 0
    return np.ldexp(np.ones_like(values), exponent - 1 - info.nmant + dropped)
