"""Holds the example's report against a simulation in NumPy, which the geometric option's exact price sharpens."""

import re
import sys

import numpy as np

STEPS, PATHS = 252, 200_000
arithmetic, error, geometric, exact = map(float, re.findall(r"\d+\.\d+", sys.stdin.read().partition("\n")[2]))

noise = np.random.default_rng(0).standard_normal((20_000, STEPS))
growth = np.cumsum(0.03 / STEPS + 0.2 / np.sqrt(STEPS) * noise, axis=1)
averages = 100 * np.stack([np.exp(growth).mean(1), np.exp(growth.mean(1))])
payoffs = np.exp(-0.05) * np.maximum(averages - 100, 0)

assert abs(exact - payoffs[1].mean()) < 4 * payoffs[1].std() / np.sqrt(len(noise)), exact
assert abs(error / (payoffs[0].std() / np.sqrt(PATHS)) - 1) < 0.1, error
assert abs(geometric - exact) < 4 * error, geometric
assert abs(arithmetic - (exact + np.mean(payoffs[0] - payoffs[1]))) < 4 * error, arithmetic
