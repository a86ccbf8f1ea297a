"""A graph while it is being generated, with NumPy's value of each step at each set of sizes.

Floats hold whole numbers, infinities and NaN, and a step is kept only if its dtype holds its result. So every order
of evaluation gives the same bits, and only the few results that pass through an exponential have a tolerance.
"""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import oracle
from dtypes import FLOATS, NAMES, stored
from harness import Case, Check, Line
from oracle import widened

MOST_ELEMENTS = 1 << 21
LARGEST = {"f16": 2048, "bf16": 256, "f32": 1 << 20, "f64": 1 << 20}


class Unfit(Exception):
    """NumPy refuses the step, or its result is not exact."""


@dataclass(frozen=True)
class Input:
    name: str
    dtype: str
    dims: tuple  # numbers and names of sizes
    seed: int
    low: int
    high: int
    special: bool = False  # a few elements are infinite or NaN
    kind: str = "inputs"  # or "constants"

    def make(self, _, shape, dtype):
        rng = np.random.default_rng(self.seed)
        values = rng.integers(self.low, self.high + 1, shape)
        if self.special:
            odd = rng.choice([np.inf, -np.inf, np.nan], shape)
            values = np.where(rng.random(shape) * max(np.prod(shape), 8) < 2, odd, values)
        return stored(values, dtype)

    def __str__(self):
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.dims))}]"


@dataclass(frozen=True)
class Step:
    name: str
    dtype: str
    clinker: str  # statements that give the name its value
    python: str
    atol: float = 0  # if not 0, no later step may use it
    header: str = ""  # what it needs at the top of the file


def mentions(text, name):
    return re.search(rf"\b{name}\b", text) is not None


@dataclass
class Graph:
    sizes: list  # of dictionaries; with only one, the sizes are fixed at compile time
    inputs: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    def __post_init__(self):
        self.scopes = [oracle.names() | sizes for sizes in self.sizes]
        self.dtypes = {}
        inputs, steps, self.inputs, self.steps = self.inputs, self.steps, [], []
        for each in inputs:
            self.add_input(each)
        for each in steps:
            self.add_step(each)

    def values(self, name):
        return [scope[name] for scope in self.scopes]

    def add_input(self, new):
        shapes = [tuple(sizes.get(dim, dim) for dim in new.dims) for sizes in self.sizes]
        if max(np.prod(shape, dtype=float) for shape in shapes) > MOST_ELEMENTS:
            raise Unfit
        for scope, shape in zip(self.scopes, shapes, strict=True):
            scope[new.name] = widened(new.make(None, shape, new.dtype))
        self.dtypes[new.name] = new.dtype
        self.inputs.append(new)

    def add_step(self, step):
        changed = [dict(scope) for scope in self.scopes]
        for scope in changed:
            try:
                with oracle.quiet():
                    exec(step.python, scope)
            except (ValueError, IndexError, OverflowError, ZeroDivisionError) as error:
                raise Unfit from error
            value = scope[step.name] = widened(scope[step.name])
            if value.size > MOST_ELEMENTS:
                raise Unfit
            if step.dtype not in FLOATS:
                assert NAMES[value.dtype] == step.dtype, f"{step} gives {value.dtype}"
            elif not step.atol:
                finite = value[np.isfinite(value)]
                if (finite % 1).any() or np.abs(finite).max(initial=0) > LARGEST[step.dtype]:
                    raise Unfit
        self.scopes = changed
        self.dtypes[step.name] = step.dtype
        self.steps.append(step)

    def pruned(self, **changes):
        """With these fields changed, and without what its outputs do not need."""
        fields = {"sizes": self.sizes, "inputs": self.inputs, "steps": self.steps, "outputs": self.outputs} | changes
        text, kept = " ".join(fields["outputs"]), []
        for step in reversed(fields["steps"]):
            if mentions(text, step.name):
                kept.insert(0, step)
                text += f" {step.clinker} {step.python}"
        return Graph(**fields | {"steps": kept, "inputs": [x for x in fields["inputs"] if mentions(text, x.name)]})

    def check(self, name):
        """As the harness runs it."""
        declared = {
            kind: ", ".join(str(each) for each in self.inputs if each.kind == kind) for kind in ("inputs", "constants")
        }
        exact = {"ulp": 0, "near": 0}
        lines = [Line(s.clinker, f"{s.python}\n{s.name} = widened({s.name})", exact) for s in self.steps]
        tolerances = {step.name: step.atol for step in self.steps}
        lines += [Line(y, y, exact | {"dtype": self.dtypes[y], "atol": tolerances[y]}) for y in self.outputs]
        data, header = {each.name: each.make for each in self.inputs}, "".join(step.header for step in self.steps)
        case = Case(lines=lines, data=data, error=None, header=header, names={}, **declared)
        sizes = [{symbol: each[symbol] for symbol in case.symbols} for each in self.sizes]
        return Check(name, case, sizes if case.symbols else sizes[:1], sizes[0] if len(sizes) == 1 else {})

    def simpler(self):
        """Graphs that are one move smaller, of those that are still exact."""
        changes = [{"outputs": [y for y in self.outputs if y != out]} for out in self.outputs if len(self.outputs) > 1]
        changes += [{"sizes": [each]} for each in self.sizes if len(self.sizes) > 1]
        changes += [{"outputs": [step.name]} for step in self.steps if step.name not in self.outputs]
        for step in self.steps:
            others = [each for each in self.steps if each != step]
            for name, dtype in self.dtypes.items():
                alike = (dtype, self.shapes(name)) == (step.dtype, self.shapes(step.name))
                if alike and name != step.name and mentions(step.clinker, name) and step.name not in self.outputs:
                    changes.append({"steps": [renamed(each, step.name, name) for each in others]})
        for symbol in self.sizes[0]:
            if len(self.sizes) == 1 and self.sizes[0][symbol] > 3:
                changes.append({"sizes": [self.sizes[0] | {symbol: self.sizes[0][symbol] // 2}]})
        for change in changes:
            try:
                yield self.pruned(**change)
            except Unfit:
                continue

    def shapes(self, name):
        return [value.shape for value in self.values(name)]


def renamed(step, old, new):
    clinker, python = (re.sub(rf"\b{old}\b", new, text) for text in (step.clinker, step.python))
    return replace(step, clinker=clinker, python=python)
