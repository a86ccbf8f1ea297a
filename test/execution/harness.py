"""Turns a case into a model, compiles and runs it, and holds its outputs against NumPy's.

A case is a graph's inputs and its lines. Clinker reads like NumPy, so a line is evaluated twice: by the
compiler, and by Python among the names of oracle.py, on floats wider than the inputs.

    case("example", "x: f32[M, N], p: f32", '''
        scaled = x * p
        exp(scaled)                          # ulp=3
        x[::-1]  =>  flip(x, 0)
        astype(x, bf16)                      # dtype=bf16
    ''', runtime=[(0, 3), (5, 7)], fixed=[(64, 64)], x=uniform(-1, 1))

An assignment is a statement, and any other line an output. What follows `=>` is Python's version. The sizes
are in the order of their first appearance: one module serves all of `runtime`, and each of `fixed` gets its own.
An input is made by a function of data.py, or given as a list. So are `constants`, which are declared like inputs and
compiled into the module. These notes may follow a line, or be set for the case:

    dtype   the output's. By default NumPy's, and for floats that of the first float input
    ulp     the error allowed, in units of the last place of the dtype computed in. By default, rounding's alone
    near    likewise, but in units of the whole output's typical size, for results that may cancel
    atol    a further absolute error

`header` goes before the graph, and `names` gives Python its versions of what that declares.
"""

import re
import subprocess
import tempfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import oracle
from data import ordinary
from dtypes import FLOATS, NAMES, STORAGE, stored, ulp
from places import BIN, environment

TIMEOUT_SECONDS = 200
STATEMENT = re.compile(r"loop |[\w, ]+(\[[^=]*\])? [-+*]?= ")
PARAMETER = re.compile(r"(\w+): (\w+)(?:\[(.*?)\])?")

CHECKS = {}


@dataclass(frozen=True)
class Line:
    clinker: str
    python: str
    notes: dict

    @property
    def is_output(self):
        return not STATEMENT.match(self.clinker)


@dataclass(frozen=True)
class Case:
    inputs: str
    lines: list
    data: dict
    error: str | None  # what the runner must say, in a case that it must refuse
    constants: str
    header: str
    names: dict

    @property
    def symbols(self):
        return list(dict.fromkeys(re.findall(r"\b[A-Z]\w*", self.inputs)))

    @property
    def source(self):
        names = [f"out{number}" for number, line in enumerate(self.lines) if line.is_output]
        body = [
            f"  out{n} = {line.clinker}" if line.is_output else f"  {line.clinker}" for n, line in enumerate(self.lines)
        ]
        loads = [f'  {name} = load("{{weights}}", "{name}")' for name, _, _ in PARAMETER.findall(self.constants)]
        body = loads + body
        return self.header + "\n".join([f"graph main({self.inputs}) -> ({', '.join(names)}) {{", *body, "}\n"])


@dataclass(frozen=True)
class Check:
    """One module, and the sizes that it is run at."""

    name: str
    case: Case
    sizes: list
    defines: dict = field(default_factory=dict)

    @property
    def source(self):
        return self.case.source.replace("{weights}", f"{self.name}.npz")


def parse_line(text, defaults):
    code, _, notes = text.partition("#")
    clinker, _, python = code.partition("=>")
    return Line(clinker.strip(), (python or clinker).strip(), defaults | dict(n.split("=") for n in notes.split()))


def case(
    name, inputs, lines, *, runtime=(), fixed=(), ulp=0, near=0, error=None, constants="", header="", names=None, **data
):
    texts = lines.splitlines() if isinstance(lines, str) else lines
    lines = [parse_line(text, {"ulp": ulp, "near": near}) for text in texts if text.strip()]
    parsed = Case(inputs, lines, data, error, constants, header, names or {})

    def named(sizes):
        return dict(zip(parsed.symbols, np.atleast_1d(sizes).tolist(), strict=True))

    checks = [Check(name, parsed, [named(sizes) for sizes in runtime or [()]])] if runtime or not fixed else []
    for sizes in map(named, fixed):
        checks.append(Check(f"{name}-{'x'.join(map(str, sizes.values()))}", parsed, [sizes], sizes))
    for check in checks:
        assert CHECKS.setdefault(check.name, check) is check, f"two cases are named {check.name}"


def make_inputs(check, sizes, constant=False):
    """Maps each input's name to its dtype, its value, and whether it is passed by value."""
    rng = np.random.default_rng(zlib.crc32(check.name.encode()) + constant)
    declared = check.case.constants if constant else check.case.inputs
    inputs = {}
    for name, dtype, dimensions in (match.groups() for match in PARAMETER.finditer(declared)):
        if dtype == "size":
            inputs |= {} if name in check.defines else {name: ("i64", np.int64(sizes[name]), True)}
            continue
        shape = tuple(eval(f"[{dimensions or ''}]", dict(sizes)))
        maker = check.case.data.get(name, ordinary)
        values = maker(rng, shape, dtype) if callable(maker) else np.reshape(maker, shape)
        inputs[name] = dtype, stored(values, dtype), dimensions is None
    return inputs


def expected_outputs(case, inputs, sizes):
    """Yields each output's name, line, dtype and exact value."""
    floats = [dtype for dtype, _, _ in inputs.values() if dtype in FLOATS]
    wide = np.longdouble if "f64" in floats else np.float64
    scope = oracle.names() | case.names | sizes
    for name, (dtype, value, _) in inputs.items():
        scope[name] = value.astype(wide) if dtype in FLOATS else value
    for number, line in enumerate(case.lines):
        with oracle.quiet():
            if not line.is_output:
                exec(line.python, scope)
                continue
            value = np.asarray(eval(line.python, scope))
        natural = [*floats, "f32"][0] if value.dtype in (np.float64, np.longdouble) else NAMES[value.dtype]
        dtype = line.notes.get("dtype", natural)
        yield f"out{number}", line, dtype, value.astype(wide, copy=False) if dtype in FLOATS else value


def wrong_floats(result, exact, dtype, notes):
    computed = "f64" if dtype == "f64" else "f32"
    finite = np.abs(exact[np.isfinite(exact)])
    peak = finite.max(initial=0) or 1
    typical = peak * np.sqrt(np.mean((finite / peak) ** 2)) if finite.size else 0
    near = float(notes["near"]) * np.finfo(STORAGE[computed]).eps * (np.abs(exact) + typical)
    allowed = np.maximum(float(notes["ulp"]), 0.5) * ulp(exact, computed) + near + float(notes.get("atol", 0))
    if dtype != computed:
        allowed += 0.5 * ulp(exact, dtype)
    tiny = np.finfo(STORAGE[computed]).tiny
    flushed = (np.abs(exact) < tiny) & (np.abs(result) <= tiny)
    close = np.isfinite(exact) & (np.abs(result - exact) <= allowed)
    if dtype == "bf16":
        close &= result == stored(result, dtype)
    return ~(close | flushed | (result == stored(exact, dtype)) | (np.isnan(result) & np.isnan(exact)))


def describe_mismatch(result, exact, dtype, notes, inputs):
    """Says how an output is wrong, if it is."""
    if (result.dtype, result.shape) != (STORAGE[dtype], exact.shape):
        return f"is {NAMES[result.dtype]}{list(result.shape)}, not {dtype}{list(exact.shape)}"
    with oracle.quiet():
        wrong = wrong_floats(result, exact, dtype, notes) if dtype in FLOATS else result != exact
    if not wrong.any():
        return None
    examples = []
    for index in map(tuple, np.argwhere(wrong)[:3].tolist()):
        operands = [f"{name}={value[index]!s}" for name, (_, value, _) in inputs.items() if value.shape == exact.shape]
        examples.append(f"{list(index)} is {result[index]!s}, not {exact[index]!s} ({' '.join(operands[:3])})")
    return f"has {wrong.sum()} of {wrong.size} wrong: {'; '.join(examples)}"


def run_program(command):
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def compile_check(check, folder, *options, command=("compile", "--module")):
    """Leaves the model and its module in the folder, and returns the module."""
    model, module = folder / f"{check.name}.clk", folder / f"{check.name}.module"
    model.write_text(check.source)
    if constants := make_inputs(check, {}, constant=True):
        np.savez(folder / f"{check.name}.npz", **{name: value for name, (_, value, _) in constants.items()})
    defines = [word for name, size in check.defines.items() for word in ("-D", f"{name}={size}")]
    result = run_program([BIN / "clinker", *command, module, model, *defines, *options])
    assert result.returncode == 0, f"{model} did not compile ({result.returncode}):\n{result.stderr}"
    return module


def saved_inputs(inputs, folder):
    """As the runner's --input takes them."""
    tensors = {name: value for name, (_, value, by_value) in inputs.items() if not by_value}
    np.savez(folder / "in.npz", **tensors)
    given = [f"{name}={str(value.item()).lower()}" for name, (_, value, by_value) in inputs.items() if by_value]
    return given + ([folder / "in.npz"] if tensors else [])


def run_module(module, options, given, made):
    """Gives what went wrong, or None."""
    inputs = [word for each in given for word in ("--input", each)]
    result = run_program([BIN / "clinker-run", "run", module, *options, *inputs, "-o", made])
    return f"the runner failed ({result.returncode}): {result.stderr[:2000]}" if result.returncode else None


def run_at(check, sizes, run, folder):
    """Returns what is wrong at these sizes, a line each."""
    inputs = make_inputs(check, sizes)
    failure = run(saved_inputs(inputs, folder), folder / "out.npz")
    if check.case.error:
        refused = failure and failure.startswith("the runner failed (1)") and check.case.error in failure
        return [] if refused else [f"no error says {check.case.error!r}: {failure}"]
    if failure:
        return [failure]
    inputs |= make_inputs(check, {}, constant=True)
    with np.load(folder / "out.npz") as outputs:
        return [
            f"`{line.clinker}` {mismatch}"
            for name, line, dtype, exact in expected_outputs(check.case, inputs, sizes)
            if (mismatch := describe_mismatch(outputs[name], exact, dtype, line.notes, inputs))
        ]


def run_check(check, run):
    """Returns what is wrong, a line each. `run` takes the last two arguments of `run_module`."""
    with tempfile.TemporaryDirectory() as folder:
        return [
            f"at {sizes}: {problem}" for sizes in check.sizes for problem in run_at(check, sizes, run, Path(folder))
        ]
