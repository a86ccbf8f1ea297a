"""Fits and prints the polynomials of the helpers in templates/math/, highest power first.

Each is the weighted minimax fit on its interval. The coefficients are rounded to f32 one at a time,
from the lowest power up, and the others are fitted again to make up for each rounding.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]

SAMPLES = 2000
ROUNDS = 300
DENOMINATOR_ROUNDS = 6
LN2 = math.log(2)
erf: Function = np.vectorize(math.erf)


@dataclass(frozen=True)
class Fit:
    """`weight` turns an error in `target` into the relative error of the whole function."""

    name: str
    degree: int
    interval: tuple[float, float]
    target: Function
    weight: Function | None = None  # needless where the two relative errors are the same
    denominator_degree: int = 0  # of Q, whose constant term is 1


# The intervals reach a little past the exact ones, since a rounded quotient chooses them.
FITS = [
    Fit("exp(r) = 1 + r P(r)", 5, (-1e-4, LN2 + 1e-4), lambda r: np.expm1(r) / r, lambda r: r / np.exp(r)),
    Fit(
        "expm1(r) = r + r^2 P(r)",
        4,
        (-0.347, 0.347),
        lambda r: (np.expm1(r) - r) / r**2,
        lambda r: r**2 / np.expm1(r),
    ),
    Fit(
        "log(1 + f) = f + f^2 P(f)",
        8,
        (math.sqrt(0.5) - 1, math.sqrt(2) - 1),
        lambda f: (np.log1p(f) - f) / f**2,
        lambda f: f**2 / np.log1p(f),
    ),
    Fit("sin(r) = r (1 + z P(z)), z = r^2", 2, (0, 0.63), lambda z: (np.sinc(z**0.5 / np.pi) - 1) / z, lambda z: z),
    Fit("cos(r) = 1 + z P(z), z = r^2", 3, (0, 0.63), lambda z: (np.cos(z**0.5) - 1) / z, lambda z: z),
    Fit(
        "2 atanh(s) = 2 s + s z P(z), z = s^2",
        2,
        (0, 0.0295),
        lambda z: 2 * (np.arctanh(z**0.5) / z**0.5 - 1) / z,
        lambda z: z / 2,
    ),
    Fit("2^r = 1 + r P(r)", 5, (-0.5001, 0.5001), lambda r: np.expm1(LN2 * r) / r, lambda r: r / 2**r),
    Fit("erf(x) = x P(z) / Q(z), z = x^2", 5, (0, 16), lambda z: erf(z**0.5) / z**0.5, denominator_degree=5),
    Fit("tanh(x) = x P(z) / Q(z), z = x^2", 4, (0, 64), lambda z: np.tanh(z**0.5) / z**0.5, denominator_degree=4),
    Fit("tanh(x) = x (1 + z P(z)), z = x^2", 3, (0, 0.36), lambda z: (np.tanh(z**0.5) / z**0.5 - 1) / z, lambda z: z),
]


def minimax(basis: Array, wanted: Array) -> Array:
    """Lawson's method: least squares, with ever more emphasis where the error is largest."""
    sizes = np.abs(basis).max(axis=0)
    basis = basis / sizes
    emphasis = np.ones(len(wanted))
    for _ in range(ROUNDS):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], wanted * root, rcond=None)[0]
        emphasis *= np.abs(basis @ solution - wanted)
        emphasis /= emphasis.sum()
    return np.asarray(solution / sizes, dtype=np.float64)


def round_in_turn(basis: Array, wanted: Array) -> tuple[list[np.float32], float]:
    """The coefficients, and the largest error that they leave."""
    coefficients = []
    for column in range(basis.shape[1]):
        coefficients.append(np.float32(minimax(basis[:, column:], wanted)[0]))
        wanted = wanted - basis[:, column] * float(coefficients[-1])
    return coefficients, float(np.abs(wanted).max())


def solve(fit: Fit) -> tuple[list[np.float32], float]:
    """P's coefficients and then Q's, lowest power first. P - target Q is linear in both."""
    low, high = fit.interval
    points = low + (high - low) * (1 - np.cos(np.pi * (np.arange(SAMPLES) + 0.5) / SAMPLES)) / 2
    target = fit.target(points)
    weight = np.abs(fit.weight(points) if fit.weight else 1 / target)
    above = np.vander(points, fit.degree + 1, increasing=True)
    below = np.vander(points, fit.denominator_degree + 1, increasing=True)[:, 1:]
    basis = np.hstack([above, -below * target[:, None]])
    scale = weight
    for _ in range(DENOMINATOR_ROUNDS):
        solution = minimax(basis * scale[:, None], target * scale)
        scale = weight / (1 + below @ solution[fit.degree + 1 :])
    return round_in_turn(basis * scale[:, None], target * scale)


def main() -> None:
    for fit in FITS:
        coefficients, error = solve(fit)
        words = [f"{coefficient!s}f" for coefficient in coefficients]
        print(f"{fit.name}: relative error {error:.1e}")
        print("  P:", *reversed(words[: fit.degree + 1]))
        if fit.denominator_degree:
            print("  Q:", *reversed(words[fit.degree + 1 :]), "1.0f")


if __name__ == "__main__":
    main()
