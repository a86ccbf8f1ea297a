"""heat.py REPORT PICTURE: solves the example's plate in NumPy, and compares."""

import re
import sys
from pathlib import Path

import numpy as np
from png import read_png

HEIGHT, WIDTH = 160, 256
y, x = np.mgrid[:HEIGHT, :WIDTH]
source = np.float32(0.1 * (np.hypot(x - 80, y - 60) < 12) - 0.05 * (np.hypot(x - 170, y - 105) < 16))

u, steps, change = np.zeros_like(source), 0, np.inf
while change > 1e-4:
    for _ in range(100):
        before = u.copy()
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + source[1:-1, 1:-1]) * 0.25
    steps, change = steps + 100, np.abs(u - before).max()

report = Path(sys.argv[1]).read_text()
assert re.search(r"After (\d+) steps", report)[1] == str(steps), (report, steps)

t = (u / np.abs(u).max())[..., None]
colours = 255 * (1 + np.abs(t) * (np.where(t > 0, [0.75, 0.1, 0.1], [0.1, 0.3, 0.7]) - 1))
picture = read_png(Path(sys.argv[2]).read_bytes(), HEIGHT, WIDTH, 3)
plain, on_line = (np.abs(picture - colours * shade).max(axis=2) < 0.51 for shade in (1, 0.8))
assert (plain | on_line).all()
assert 0.02 < on_line.mean() < 0.2, on_line.mean()
