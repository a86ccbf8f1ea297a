"""Sweeps each f32 elementary function, and holds it to its bound in OpenCL's full profile.

build/venv/bin/pytest test/execution/test_accuracy.py -rP     # also prints the worst errors
"""

import functools
import os
import tempfile
from pathlib import Path

import numpy as np
import oracle
import pytest
from cases.elementwise import ELEMENTARY_ULPS
from dtypes import ulp
from harness import run_program
from test_execution import BUILD

SAMPLES = 1 << 19
NEIGHBOURS = 16
TAIL = 15  # fewer elements than any vector has, so that narrower code computes them
INFO = np.finfo(np.float32)
OVERFLOW = 2.0**128  # what an infinity counts as, beside a finite value

BOUNDS = {f"{name}(x)": bound for name, bound in ELEMENTARY_ULPS.items()}
BOUNDS |= {"sqrt(x)": 3, "rsqrt(x)": 2, "x ** y": 16, "atan2(x, y)": 6}
BOUNDS |= {f"{name}(x)": 0 for name in ("floor", "ceil", "trunc", "round")}
SPECIAL = [0, INFO.smallest_subnormal, INFO.tiny, 0.5, 1, 2, 3, 2**23, 2**24, INFO.max, np.inf, np.nan]
# Where a function overflows, underflows or changes its method.
LIMITS = [np.log(OVERFLOW), np.log(INFO.tiny), np.log(2) / 2, np.sqrt(2), 4, 8, 18, 2**-25, 2**16]


def both_signs(values):
    return np.concatenate([values, np.negative(values)]).astype(np.float32)


def with_neighbours(values):
    bits = both_signs(values).view(np.uint32)[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS)
    return bits.astype(np.uint32).view(np.float32).ravel()


@functools.cache
def operands():
    """Every pair of special values, and then x is dense while y mostly keeps x ** y finite."""
    rng = np.random.default_rng(0)
    x = np.concatenate(
        [
            rng.uniform(-3, 3, SAMPLES // 2).astype(np.float32),
            np.linspace(-100, 100, SAMPLES // 2, dtype=np.float32),
            np.linspace(0, 2**32 - 1, SAMPLES).astype(np.uint32).view(np.float32),
            with_neighbours([*SPECIAL, *LIMITS]),
            both_signs(np.arange(1, 50_000) * np.pi / 2),
        ]
    )
    with oracle.quiet():
        y = rng.uniform(-135, 135, x.size) / np.log2(np.abs(x))
        y = np.where(rng.random(x.size) < 0.25, np.rint(y), y).astype(np.float32)
    pairs = np.meshgrid(both_signs(SPECIAL), both_signs(SPECIAL))
    return np.concatenate([x, pairs[0].ravel()]), np.concatenate([y, pairs[1].ravel()])


@functools.cache
def results(target, count=None):
    x, y = (operand[:count] for operand in operands())
    names = [f"out{number}" for number in range(len(BOUNDS))]
    body = "".join(f"  {name} = {line}\n" for name, line in zip(names, BOUNDS, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        model, given, made = (Path(folder, name) for name in ("sweep.clk", "in.npz", "out.npz"))
        model.write_text(f"graph sweep(x: f32[N], y: f32[N]) -> ({', '.join(names)}) {{\n{body}}}\n")
        np.savez(given, x=x, y=y)
        command = [BUILD / "bin/clinker", "run", model, "--target", target, "--input", given, "-o", made]
        result = run_program(command, os.environ | {"XDG_CACHE_HOME": str(BUILD / "cache")})
        assert result.returncode == 0, result.stderr
        with np.load(made) as outputs:
            return {line: outputs[name] for name, line in zip(names, BOUNDS, strict=True)}


@functools.cache
def exact_values(line):
    with oracle.quiet():
        x, y = (operand.astype(np.float64) for operand in operands())
        return eval(line, oracle.names() | {"x": x, "y": y})


def errors_in_ulps(result, exact):
    with oracle.quiet():
        bounded = [np.clip(value.astype(np.float64), -OVERFLOW, OVERFLOW) for value in (result, exact)]
        errors = np.abs(bounded[0] - bounded[1]) / ulp(exact, "f32")
    errors[(np.abs(exact) < INFO.tiny) & (result == 0)] = 0  # a denormal may flush
    errors[np.isinf(exact) & (result != exact)] = np.inf
    errors[(exact == 0) & ((result != 0) | (np.signbit(result) != np.signbit(exact)))] = np.inf
    errors[np.isnan(result) | np.isnan(exact)] = np.inf
    errors[np.isnan(result) & np.isnan(exact)] = 0
    return errors


@pytest.mark.parametrize("target", ["cpu", "generic"])
def test_worst_errors(target):
    x, y = operands()
    failures = []
    for line, bound in BOUNDS.items():
        result, exact = results(target)[line], exact_values(line)
        errors = errors_in_ulps(result, exact)
        at = errors.argmax()
        report = f"{line}: {errors[at]:.2f} ULP of {bound}; {result[at]!s} for {exact[at]} at x={x[at]!s} y={y[at]!s}"
        print(report)
        if errors[at] > bound:
            failures.append(report)
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("target", ["cpu", "generic"])
def test_same_bits_at_every_width(target):
    for line, few in results(target, TAIL).items():
        np.testing.assert_array_equal(few, results(target)[line][:TAIL], err_msg=line)
