"""The kinds of step that a generated graph is made of. Each takes a value, and adds one that uses it."""

import math
import random

import numpy as np
from dtypes import ALL, FLOATS, INTEGERS

from generated.graph import Graph, Input, Step, Unfit

SYMBOLS = "ABC"
SMALL = (0, 1, 1, 2, 3, 4, 5, 7, 8, 12)
TILE_EDGES = (15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 96, 127, 128, 129, 255, 256, 257)
LONG = (509, 1024, 2053, 4096, 4097, 8191, 40000, 70001, 131072)
MOST_ELEMENTS = 1 << 18
MOST_MULTIPLICATIONS = 1 << 27
MOST_GATHERED = 1 << 21

KINDS = {}


def kind(weight):
    def register(function):
        KINDS[function] = weight
        return function

    return register


class Maker:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        scales = [rng.choice([SMALL, SMALL, TILE_EDGES, TILE_EDGES, LONG]) for _ in SYMBOLS]
        self.g = Graph([self.some_sizes(scales) for _ in range(rng.choice([1, 1, 2]))])
        self.special = rng.random() < 0.25
        self.count = 0

    def some_sizes(self, scales):
        while True:
            sizes = [self.rng.choice(scale if self.rng.random() < 0.8 else SMALL) for scale in scales]
            if math.prod(max(size, 1) for size in sizes) <= MOST_ELEMENTS:
                return dict(zip(SYMBOLS, sizes, strict=True))

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, *choices):
        return self.rng.choice(choices)

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def input(self, dtype, dims, low=-2, high=2, kind="inputs"):
        low, high = (0, 1) if dtype == "bool" else (max(low, 0) if dtype[0] == "u" else low, high)
        special = self.special and dtype in FLOATS and kind == "inputs"
        new = Input(self.name("x"), dtype, tuple(dims), self.rng.getrandbits(32), low, high, special, kind)
        self.g.add_input(new)
        return new.name

    def weight(self, dtype, dims):
        """An input, or often a constant if its shape is fixed."""
        fixed = all(isinstance(dim, int) and dim > 0 for dim in dims) and dtype != "bf16"
        return self.input(dtype, dims, -1, 1, "constants" if fixed and self.chance(0.5) else "inputs")

    def let(self, dtype, clinker, python=None, atol=0):
        name = self.name("v")
        self.g.add_step(Step(name, dtype, f"{name} = {clinker}", f"{name} = {python or clinker}", atol))
        return name

    def block(self, dtype, clinker, python, header=""):
        """Statements that make the value `$`."""
        name = self.name("v")
        self.g.add_step(Step(name, dtype, clinker.replace("$", name), python.replace("$", name), header=header))
        return name

    def dtype(self, x):
        return self.g.dtypes[x]

    def rank(self, x):
        return self.g.values(x)[0].ndim

    def axis(self, x, least_rank=1):
        if self.rank(x) < least_rank:
            raise Unfit
        return self.rng.randrange(self.rank(x))

    def shortest(self, x, axis):
        return min(shape[axis] for shape in self.g.shapes(x))

    def dim(self, x, axis):
        """A size's name or a number that is the axis's size at every call, or None."""
        sizes = [shape[axis] for shape in self.g.shapes(x)]
        names = [name for name in SYMBOLS if [each[name] for each in self.g.sizes] == sizes]
        if len(set(sizes)) == 1 and (not names or len(sizes) == 1):
            return sizes[0]
        return names[0] if names else None

    def dims(self, x, axes=None):
        found = [self.dim(x, axis) for axis in (range(self.rank(x)) if axes is None else axes)]
        if None in found:
            raise Unfit
        return found

    def partner(self, x, dtype=None):
        """A value that broadcasts to x's shape: an earlier one, a new input, or a reduction of x."""
        dtype = dtype or self.dtype(x)
        alike = [y for y in self.usable() if (self.dtype(y), self.g.shapes(y)) == (dtype, self.g.shapes(x))]
        if alike and self.chance(0.45):
            return self.pick(*alike)
        if dtype == self.dtype(x) and self.rank(x) and self.chance(0.4):
            return self.let(dtype, f"{self.pick('max', 'min')}({x}, axis={self.axis(x)}, keepdims=true)")
        dims = [self.dim(x, axis) for axis in range(self.rank(x))]
        dims = [1 if dim is None or self.chance(0.3) else dim for dim in dims][self.chance(0.2) :]
        if len(dims) == 2 and self.chance(0.3):
            return self.let(dtype, f"{self.input(dtype, dims[::-1])}.T")
        return self.weight(dtype, dims)

    def usable(self):
        return [x.name for x in self.g.inputs if x.kind == "inputs"] + [s.name for s in self.g.steps if not s.atol]

    def small(self, x, dtypes=(*FLOATS, *INTEGERS)):
        """x in one of the dtypes, and so small that any sum of its products is exact in f32."""
        if self.dtype(x) not in dtypes:
            dtype = self.pick(*dtypes)
            x = self.let(dtype, f"astype({x}, {dtype})")
        if all(np.abs(value[np.isfinite(value)].astype(float)).max(initial=0) <= 4 for value in self.g.values(x)):
            return x
        return self.let(self.dtype(x), f"{x} % 3")

    def finite(self, x):
        return x if all(np.isfinite(value).all() for value in self.g.values(x)) else self.refuse()

    def refuse(self):
        raise Unfit

    def limit_work(self, x, factor):
        if max(value.size for value in self.g.values(x)) * factor > MOST_MULTIPLICATIONS:
            raise Unfit

    def subscript(self, x):
        bounds = ("", "", "", 1, 2, -1, -3, 16)
        slices = [f"{self.pick(*bounds)}:{self.pick(*bounds)}:{self.pick('', '', 2, 3)}" for _ in range(self.rank(x))]
        return ", ".join(self.pick(each, ":", ":", "::-1", self.pick("1:", "0", "-1")) for each in slices) or "..."

    def positions(self, x, axis, dims):
        size = self.shortest(x, axis) or self.refuse()
        return self.input(self.pick("i32", "i64"), dims, -size, size - 1)

    def summed(self, x):
        dtype = self.dtype(x)
        return dtype if dtype in FLOATS else "u64" if dtype[0] == "u" else "i64"

    def image(self, x):
        """x as [batch, channels, rows, columns]."""
        if self.rank(x) != 4:
            channels, rows = self.pick(1, 3, 8, 16, 17, 32, 40), self.pick(5, 8, 13, 24)
            x = self.input(
                self.pick("f32", "f32", "f16"), [self.pick(1, 2, "A"), channels, rows, self.pick(7, 16, "B")]
            )
        return self.small(x, FLOATS)


@kind(6)
def arithmetic(m, x):
    dtype = m.dtype(x)
    if dtype == "bool":
        return m.let(dtype, m.pick("~{}", "{} & {}", "{} | {}", "{} ^ {}").format(x, m.partner(x)))
    forms = ["{} + {}", "{} - {}", "{} * {}", "maximum({}, {})", "minimum({1}, {0})", "{0} * {1} + {0}"]
    forms += ["abs({})", "{} * 2 + 1", "{} // 2", "{} % 3", "clip({}, 0, 2)", "sign({})"]
    forms += ["-{}", "floor({} / 2)"] if dtype in FLOATS else ["{} // {}", "{} % {}", "{} ^ {}", "{} << 3", "{} >> 1"]
    form = m.pick(*forms)
    return m.let(dtype, form.format(x, m.partner(x) if form.count("{") > 1 else None))


@kind(2)
def choice(m, x):
    test = m.let("bool", f"{x} {m.pick('<', '<=', '==', '!=', '>')} {m.partner(x)}")
    return test if m.chance(0.3) else m.let(m.dtype(x), f"where({test}, {x}, {m.partner(x)})")


@kind(2)
def conversion(m, x):
    dtype = m.pick(*ALL, "f32", "f32", "f16")
    return m.let(dtype, f"astype({x}, {dtype})")


@kind(1)
def counting(m, x):
    x, axis = m.small(x, ("f32", "i64")), m.axis(x)
    return m.let(m.dtype(x), f"{x} + (arange({x}.shape[{axis}]) % 5)[:{', none' * (m.rank(x) - 1 - axis)}]")


def moved(m, x):
    """The text of a view, a pad or a join of the value `{0}`, which has x's shape."""
    axis, rank = m.axis(x), m.rank(x)
    widths = [[m.pick(0, 0, 1, 3), m.pick(0, 0, 2)] for _ in range(rank)]
    factor = m.pick(2, 3, 4, 16)
    return m.pick(
        f"{{0}}[{m.subscript(x)}]",
        f"{{0}}[{m.subscript(x)}]",
        f"permute_dims({{0}}, {m.rng.sample(range(rank), rank)})",
        f"permute_dims({{0}}, {list(range(rank))[::-1]})",
        "reshape({0}, {0}.shape[::-1])",
        "reshape({0}, [{0}.size])",
        f"reshape({{0}}, [{{0}}.size // {factor}, {factor}])",
        f"expand_dims({{0}}, {axis})",
        f"roll({{0}}, {m.pick(1, -2, 17)}, axis={axis})",
        f"repeat({{0}}, 2, axis={axis})",
        f"pad({{0}}, {widths})",
        f'pad({{0}}, {widths}, mode="{m.pick("edge", "wrap")}")',
        f"concat([{{0}}, flip({{0}}, {axis})], axis={axis})",
        f"{m.pick('tril', 'triu')}({{0}}, {m.pick(0, 1, -2)})" if rank > 1 else "stack([{0}, {0}], axis=1)",
    )


@kind(7)
def view(m, x):
    return m.let(m.dtype(x), moved(m, x).format(x)) if m.rank(x) < 5 else m.refuse()


@kind(1)
def join(m, x):
    axis = m.axis(x)
    dims = [m.pick(1, 3, "A") if each == axis else m.dims(x, [each])[0] for each in range(m.rank(x))]
    return m.let(m.dtype(x), f"concat([{m.input(m.dtype(x), dims)}, {x}], axis={axis})")


@kind(6)
def reduction(m, x):
    how = m.pick("sum", "sum", "sum", "max", "min", "argmax", "argmin", "any", "prod")
    axis = m.axis(x)
    if not how.startswith("arg") and m.chance(0.3):
        axis = sorted({axis, m.axis(x)})
    if how in ("sum", "prod"):
        x = m.small(x)
        x = m.let(m.dtype(x), f"sign({x})") if how == "prod" else x
    dtype = {"max": m.dtype(x), "min": m.dtype(x), "any": "bool", "argmax": "i64", "argmin": "i64"}.get(how)
    return m.let(dtype or m.summed(x), f"{how}({x}, axis={axis}, keepdims={m.pick('true', 'false')})")


@kind(1)
def both_ways(m, x):
    x = m.small(x) if m.rank(x) == 2 else m.refuse()
    m.g.outputs.append(m.let(m.summed(x), f"sum({x}, axis=0)"))
    return m.let(m.summed(x), f"sum({x}, axis=1)")


@kind(1.5)
def scan(m, x):
    x = m.small(x)
    return m.let(m.summed(x), f"cumsum({x}, axis={m.axis(x)})")


@kind(1.5)
def order(m, x):
    axis, way = m.axis(x), m.pick("true", "false")
    if m.chance(0.5):
        call, which = f"topk({x}, {min(m.shortest(x, axis), m.pick(1, 5, 50))}, {axis}, {way})", m.pick(0, 1)
        return m.let("i64" if which else m.dtype(x), f"{call}[{which}]")
    how = m.pick("sort", "argsort")
    return m.let("i64" if how == "argsort" else m.dtype(x), f"{how}({x}, {axis}, {way})")


@kind(1.5)
def gather(m, x):
    axis = m.axis(x)
    at = m.positions(x, axis, [m.pick(1, 5, "B")])
    for value, positions in zip(m.g.values(x), m.g.values(at), strict=True):
        if value.size // value.shape[axis] * positions.size > MOST_GATHERED:
            raise Unfit  # before NumPy runs out of memory
    return m.let(m.dtype(x), f"take({x}, {at}, axis={axis})")


@kind(1)
def scatter(m, x):
    x, axis = m.small(x), m.axis(x)
    dims = [m.pick(3, 40, 3000) if each == axis else m.dims(x, [each])[0] for each in range(m.rank(x))]
    dtype = "f32" if m.dtype(x) in ("f16", "bf16") else m.dtype(x)
    x = m.let(dtype, f"astype({x}, {dtype})")
    return m.let(dtype, f"scatter_add({x}, {axis}, {m.positions(x, axis, dims)}, {m.input(dtype, dims)})")


def assignment(m, x):
    """A statement that changes part of the value `$`, which has x's type."""
    m.axis(x)
    if m.chance(0.25):
        at = m.positions(x, 0, [m.pick(1, 6)])
        return f"$[{at}] = flip($[{at}], -1)" if m.rank(x) > 1 else f"$[{at}] = flip($, 0)[{at}]"
    at, axis = m.subscript(x), m.axis(x)
    source = m.pick(f"flip($, {axis})[{at}]", f"roll($, 1, axis={axis})[{at}]", f"{x}[{at}]")
    return f"$[{at}] {m.pick('=', '=' if m.dtype(x) == 'bool' else '+=')} {source}"


def on_a_copy(statement):
    """NumPy's arrays are not values, and its views see later writes."""
    target, operator, source = statement.partition(" += " if " += " in statement else " = ")
    return f"new = copy({source}); $ = copy($); {target}{operator}new"


@kind(2)
def update(m, x):
    change = assignment(m, x)
    return m.block(m.dtype(x), f"$ = {x}; {change}", f"$ = {x}; {on_a_copy(change)}")


@kind(1.5)
def variable(m, x):
    dims = m.dims(x)
    if not all(isinstance(dim, int) and dim > 0 for dim in dims) or m.dtype(x) == "bf16":
        raise Unfit
    initial, state = m.input(m.dtype(x), dims, kind="constants"), m.name("state")
    changes = [assignment(m, x) for _ in range(m.pick(1, 2))]
    read = m.pick(f"maximum(before, {state})", f"minimum(flip(before, 0), {state})")
    clinker, python = ("; ".join(each).replace("$", state) for each in (changes, map(on_a_copy, changes)))
    clinker, python = (f"before = maximum({state}, {x}); {text}; $ = {read}" for text in (clinker, python))
    header = f'var {state} = load("{{weights}}", "{initial}")\n'
    return m.block(m.dtype(x), clinker, f"{state} = {initial}; {python}", header)


@kind(2)
def loop(m, x):
    x, axis = m.small(x, ("f32", "f64", "i32", "i64")), m.axis(x)
    other, count = m.partner(x), m.pick(0, 1, 3, 4, f"{x}.shape[0] % 4")
    bodies = [
        f"$ = ($ + {other} + i) % 7",
        f"$ = ($ - max($, axis={axis}, keepdims=true) * {other}) % 5",
        f"$ = (roll($, 1, axis={axis}) - $ * {x}) % 5",
        assignment(m, x),
    ]
    body = m.rng.sample(bodies, m.pick(1, 1, 2))
    python = "; ".join(on_a_copy(each) for each in body)
    test = m.pick(None, None, "i < 2", "any($ > 1)")
    head = f"loop i in range({count}) {f'while {test} ' if test else ''}"
    trial = f"$ = {x}; i = 0; {python}"  # a body must fit the shapes even if it never runs
    return m.block(
        m.dtype(x),
        f"$ = {x}; {head}{{ {'; '.join(body)} }}",
        f"{trial}\n$ = {x}\nfor i in range({count}):\n  if not ({test or True}): break\n  {python}",
    )


def multiplied(m, x):
    """The text of a product of the value `{0}`, which has x's type."""
    m.axis(x)
    depth, columns = m.dims(x, [m.rank(x) - 1])[0], m.pick(1, 3, 16, 33, 64, 130, "C")
    m.limit_work(x, max(each.get(columns, columns) for each in m.g.sizes))
    if m.chance(0.5):
        return f"{{0}} @ {m.weight(m.dtype(x), [depth, columns])}"
    w = m.weight(m.dtype(x), [columns, depth])
    return f"{w} @ {{0}}.mT" if m.rank(x) > 1 and m.chance(0.4) else f"{{0}} @ {w}.T"


@kind(4)
def product(m, x):
    x = m.small(x, (*FLOATS, "i32", "i64"))
    y = m.let(m.dtype(x), multiplied(m, x).format(x))
    if m.chance(0.2):
        m.g.outputs.append(m.let(m.dtype(x), multiplied(m, x).format(x)))
    return y


@kind(0.7)
def distances(m, x):
    x = m.small(x, ("f32", "f64")) if m.rank(x) == 2 else m.refuse()
    m.limit_work(x, 40 * 16)
    return m.let(m.dtype(x), f"sum(abs({x}[:, none] - {m.weight(m.dtype(x), [40, m.dims(x, [1])[0]])}), axis=2)")


def windowed(m, x):
    """The text of a convolution of the image `{0}`, which has x's type."""
    channels, filters = m.dims(x, [1])[0], m.pick(2, 16, 24, 64)
    size, stride, padding = [m.pick(1, 2, 3, 3, 5) for _ in range(2)], m.pick(1, 1, 2), m.pick(0, 1, 2)
    m.limit_work(x, filters * math.prod(size) * 4)
    options = f"stride={stride}, padding={padding}"
    if m.chance(0.2) and min(m.shortest(x, 2), m.shortest(x, 3)) > 2 * padding:
        return f"conv_transpose2d({{0}}, {m.weight(m.dtype(x), [channels, filters, *size])}, {options})"
    if isinstance(channels, int) and 0 < channels <= 64 and m.chance(0.25):
        return f"conv2d({{0}}, {m.weight(m.dtype(x), [channels, 1, *size])}, {options}, groups={channels})"
    w = m.weight(m.dtype(x), [filters, channels, *size])
    return f"conv2d({{0}}, {w}, {options}, dilation={m.pick(1, 1, 2)})"


@kind(3)
def convolution(m, x):
    for _ in range(m.pick(1, 2)):
        x = m.image(x)
        x = m.let(m.dtype(x), windowed(m, x).format(x))
    return m.let(m.dtype(x), f"max_pool2d({x}, {m.pick('2', '3, 2, 1')})") if m.chance(0.3) else x


@kind(2.5)
def gradient(m, x):
    """For a linear f, the gradient of sum(f(x) * g) meets any u as g meets f(u)."""
    first = m.pick(moved, moved, multiplied, windowed)
    x = m.finite(m.small(m.image(x) if first is windowed else x, ("f32", "f64")))
    dtype, special, m.special = m.dtype(x), m.special, False
    linear, y = "{0}", x
    for make in (first, moved)[: m.pick(1, 2)]:
        form = make(m, y)
        linear, y = f"({form.format(linear)})", m.let(dtype, form.format(y))
    m.special = special
    g, u = (f"astype(reshape(arange({each}.size) * 7 % 11 % 3, {each}.shape) - 1, {dtype})" for each in (y, x))
    slope = f"grad(sum({linear.format('leaf')} * {g}), leaf)"
    clinker = f"leaf = stop_gradient({x}); $ = sum({slope} * {u})"
    m.g.outputs.append(m.block(dtype, clinker, f"$ = sum({linear.format(f'widened({u})')} * {g})"))
    return y


@kind(2)
def normalized(m, x):
    x, axis = m.finite(m.small(x, ("f32",))), m.axis(x)
    forms = [f"softmax({x}, {axis})", f"log_softmax({x}, {axis})", f"var({x}, axis={axis})", f"tanh({x} * 0.5)"]
    m.g.outputs.append(m.let("f32", m.pick(*forms), atol=2e-5))
    return x


def attended(m, x, dtype, queries, keys):
    head, special, m.special = m.pick(8, 20, 64), m.special, False
    q, k, v = (m.input(dtype, [2, length, head]) for length in (queries, keys, keys))
    m.special = special
    m.limit_work(q, max(m.g.shapes(k))[1] * 8)
    call = f"scaled_dot_product_attention({q}, {k}, {v}, is_causal={m.pick('true', 'false')})"
    m.g.outputs.append(m.let(dtype, call, atol=2e-5 if dtype == "f32" else 4e-3))
    return x


@kind(1)
def attention(m, x):
    return attended(m, x, m.pick("f32", "f16"), m.pick(1, 3, 40, 130, "A"), m.pick(5, 70, 300, "B"))


def generate(seed):
    m = Maker(seed)
    dims = m.rng.sample([*SYMBOLS, m.pick(1, 2, 3, 4)], m.pick(1, 2, 2, 2, 3, 3))
    latest, wanted = m.input(m.pick(*ALL, *["f32"] * 8, "f16", "i32"), dims), m.rng.randint(2, 7)
    ends = {}
    while wanted:
        x = latest if m.chance(0.75) else m.pick(*m.usable())
        try:
            latest = m.rng.choices(list(KINDS), list(KINDS.values()))[0](m, x)
        except Unfit:
            continue
        if not m.chance(0.15):
            ends.pop(x, None)
        ends[latest] = True
        wanted -= 1
    return m.g.pruned(outputs=[y for y in dict.fromkeys([*m.g.outputs, *ends]) if y.startswith("v")])
