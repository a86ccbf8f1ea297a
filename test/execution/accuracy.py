"""Sweeps each f32 elementary function, and holds it to its bound in OpenCL's full profile.

build/venv/bin/python test/execution/accuracy.py cpu generic
"""

import argparse
import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
import oracle
from cases.elementwise import ELEMENTARY_ULPS
from dtypes import ulp
from harness import Case, Check, Line, compile_check, run_module
from places import MODULES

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


def compile_sweep(folder, *options):
    case = Case("x: f32[N], y: f32[N]", [Line(line, line, {}) for line in BOUNDS], {}, None, "", "", {})
    return compile_check(Check("sweep", case, []), folder, *options)


@functools.cache
def results(target, count=None):
    x, y = (operand[:count] for operand in operands())
    options = ["--target", target]
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in.npz"), Path(folder, "out.npz")
        module = MODULES / "sweep.module" if MODULES.is_dir() else compile_sweep(Path(folder), *options)
        np.savez(given, x=x, y=y)
        failure = run_module(module, options, [given], made)
        assert not failure, failure
        with np.load(made) as outputs:
            return {line: outputs[f"out{number}"] for number, line in enumerate(BOUNDS)}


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


def beyond_bounds(target):
    """Prints each function's worst error, and gives those lines that exceed the bound."""
    x, y = operands()
    failures = []
    for line, bound in BOUNDS.items():
        result, exact = results(target)[line], exact_values(line)
        errors = errors_in_ulps(result, exact)
        at = errors.argmax()
        report = f"{line}: {errors[at]:.2f} ULP of {bound}; {result[at]!s} for {exact[at]} at x={x[at]!s} y={y[at]!s}"
        print(target, report)
        if errors[at] > bound:
            failures.append(f"{target} {report}")
    return failures


def differing_by_width(target):
    whole = results(target)
    same = {
        line: np.array_equal(few, whole[line][:TAIL], equal_nan=True) for line, few in results(target, TAIL).items()
    }
    return [f"{target} {line} has other bits in a short tensor" for line in BOUNDS if not same[line]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="+", choices=["generic", "nvidia", "cpu"])
    failed = [line for each in parser.parse_args().targets for line in beyond_bounds(each) + differing_by_width(each)]
    sys.exit("\n".join(f"FAILED {line}" for line in failed) or 0)
