"""Has clinker-opt simplify random expressions and chains of views, and holds the values against NumPy's.

The IR writes an expression as Python does, so both the given and the simplified text are evaluated here.
"""

import itertools
import math
import random
import re
import subprocess

import numpy as np

CASES = 600
FUNCTIONS = {"max": np.maximum, "min": np.minimum}
# N and M may be 0. D is the only size that divides, and an index's divisor is never 0.
SIZES = [{"N": n, "M": m, "D": d} for n, m, d in itertools.product((0, 1, 2, 7), (0, 1, 5), (1, 2, 3))]

rng = random.Random(1)


def expression(depth, leaves):
    if depth == 0:
        return rng.choice([*leaves, str(rng.randint(-3, 9))])
    a, b = (expression(rng.randint(max(depth - 2, 0), depth - 1), leaves) for _ in range(2))
    d = rng.choice(["2", "3", "4", "6", "12", "(-2)", "D", "(2 * D)", "(D + 1)"])
    forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {d} + {b}", f"{a} * {rng.choice(leaves)}", f"{a} // {d}"]
    return "(" + rng.choice([*forms, f"{a} - {a} // {d} * {d}", f"max({a}, {b})", f"min({a}, {b})"]) + ")"


def evaluate(text, shape, sizes):
    extents = eval(f"[{shape}]", FUNCTIONS | sizes)
    axes = {f"i{number}": axis for number, axis in enumerate(np.indices(extents))}
    return np.broadcast_to(eval(text, FUNCTIONS | sizes | axes), extents)


def expression_case():
    shape, leaves = rng.choice([("", "N M D"), ("4, 3, N", "i0 i1 i2 N"), ("M + 1, D", "i0 i1 M D")])
    text = expression(rng.randint(1, 4), leaves.split())
    return [f"i64[{shape}] = index [{text}]"], lambda sizes: evaluate(text, shape, sizes)


def regroup(factors):
    """A shape, as a list of factors for each axis."""
    rng.shuffle(factors)
    cuts = sorted(rng.sample(range(1, len(factors)), rng.randint(0, min(3, len(factors) - 1))))
    return [factors[start:end] for start, end in itertools.pairwise([0, *cuts, len(factors)])]


def views_case():
    factors = rng.sample(["2", "2", "3", "4", "N", "M", "D"], 4)
    count = " * ".join(factors)
    lines, steps = [f"i64[{count}] = index [i0]"], []
    for _ in range(rng.randint(1, 3)):
        shape = [" * ".join(group) for group in regroup(factors)]
        order = rng.sample(range(len(shape)), len(shape))
        flipped = rng.randrange(len(shape) + 1)
        at = [f"i{order.index(axis)}" for axis in range(len(shape))]
        at = [f"{shape[axis]} - 1 - {index}" if axis == flipped else index for axis, index in enumerate(at)]
        lines.append(f"i64[{', '.join(shape)}] = reshape(%{len(lines) - 1})")
        lines.append(f"i64[{', '.join(shape[axis] for axis in order)}] = view(%{len(lines) - 1}) [{', '.join(at)}]")
        steps.append((shape, order, flipped))

    def expected(sizes):
        value = np.arange(math.prod(eval(factor, dict(sizes)) for factor in factors))
        for shape, order, flipped in steps:
            value = value.reshape([eval(size, dict(sizes)) for size in shape])
            value = (np.flip(value, flipped) if flipped < len(shape) else value).transpose(order)
        return value

    return lines, expected


def simplified(cases):
    """The text of each case's graph, after the passes."""
    graphs = [
        "graph g {" + "".join(f"\n%{n}: {line}" for n, line in enumerate(lines)) + f"\noutput y = %{len(lines) - 1} }}"
        for lines, _ in cases
    ]
    command = ["clinker-opt", "--fold-views", "--dce", "-"]
    result = subprocess.run(command, input="\n".join(graphs), stdout=subprocess.PIPE, text=True, check=True)
    return result.stdout.split("graph g")[1:]


def value_of(graph, sizes):
    """The graph is an index, and the views that were too large to fold into it."""
    value = None
    for shape, kind, at in re.findall(r"i64\[(.*)\] = (index|view).*? \[(.*)\]", graph):
        if kind == "index":
            value = evaluate(at, shape, sizes)
        else:
            value = value[tuple(evaluate(f"[{at}][{axis}]", shape, sizes) for axis in range(value.ndim))]
    return value


cases = [make() for make in (expression_case, views_case) for _ in range(CASES)]
for (lines, expected), graph in zip(cases, simplified(cases), strict=True):
    for sizes in rng.sample(SIZES, 8):
        wanted = expected(sizes)
        assert wanted.size == 0 or np.array_equal(value_of(graph, sizes), wanted), f"{lines} at {sizes}:\n{graph}"
print(len(cases), "cases agree")
