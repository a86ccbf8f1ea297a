"""Measures the compiler's processor time and memory for ever longer graphs, and fails if they grow too fast."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COUNTS = [1_000, 10_000, 100_000]
MOST_GROWTH = 1.5  # of the cost of one operator, from one count to the next; caches alone add some
MOST_SECONDS = {10_000: 5}


def chain(count):
    forms = ["y = y * {}", "y = y + b", "y = tanh(y)", "y = maximum(y, x)"]
    return [forms[n % len(forms)].format(1 + n / count) for n in range(count)]


def fan(count):
    """Half of the operators read x, and the others join their results."""
    branches = [f"t{n} = maximum(x, {n / count})" for n in range(count // 2)]
    return [*branches, "y = b", *(f"y = y + t{n}" for n in range(count // 2))]


def ladder(count):
    return [f"y = maximum(y, {n / count}) - tanh(y)" for n in range(count // 3)]


def cost_of(lines, compiler):
    """Seconds and megabytes, for all three targets."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "long.clk")
        model.write_text("\n".join(["graph long(x: f32[N, 64], b: f32[64]) -> (y) {", "y = x", *lines, "}\n"]))
        with subprocess.Popen([compiler, "compile", model, "-o", folder]) as process:
            _, status, used = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("error: the graph did not compile")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    compiler, passed = parser.parse_args().build / "bin/clinker", True
    for shape in (chain, fan, ladder):
        before = None
        for count in COUNTS:
            seconds, megabytes = cost_of(shape(count), compiler)
            each = [seconds / count, megabytes / count]
            is_linear = not before or all(now <= MOST_GROWTH * then for now, then in zip(each, before, strict=True))
            is_met, before = is_linear and seconds < MOST_SECONDS.get(count, float("inf")), each
            print(f"{shape.__name__:6} {count:7} {seconds:6.2f} s {megabytes:5.0f} MB", "" if is_met else "FAILED")
            passed &= is_met
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
