"""Steps with the sizes that some plans need, and that chance alone would seldom give."""

from generated.steps import attended, kind


@kind(0.8)
def far_lookup(m, x):
    """Reads the end of a padded tensor of over 2^32 elements, so the kernel that holds it has 64-bit indices."""
    table = m.input(m.dtype(x), [5])
    at = m.input("i64", m.dims(x), -8, -1)
    far, near = (f"maximum({x}, take(pad({table}, [[{zeros}, 0]]), {at}, axis=0))" for zeros in (2**32, 3))
    return m.let(m.dtype(x), far, near)


@kind(1.3)
def large_product(m, _):
    """For tensor cores, a depth that is cut, and the largest tiles."""
    dtype = m.pick("f32", "f32", "f32", "f16", "f16", "bf16", "f64")
    shapes = [(264, 136, 520), (40, 4104, 112), (24, 72, 17000), (520, 264, 520), (1400, 40, 1408), (1400, 12, 1408)]
    rows, depth, columns = m.pick(*shapes)
    rows, depth = rows - m.pick(0, 0, 1), depth - m.pick(0, 0, 3)
    turned = m.chance(0.5)
    a, b = (m.input(dtype, dims, -1, 1) for dims in ([rows, depth], [columns, depth] if turned else [depth, columns]))
    return m.let(dtype, f"{a} @ {b}{'.T' if turned else ''}")


@kind(1.5)
def long_reduction(m, _):
    """For rows and columns that are streamed or split, and for both in one pass."""
    dtype, odd = m.pick("f32", "f32", "i32", "f64"), m.pick(0, 1)
    dims, axes = m.pick(([3, 9000], [1]), ([2, 70000], [1]), ([700, 36], [0]), ([9000, 36], [0]), ([90, 132], [0, 1]))
    x = m.input(dtype, [dims[0], dims[1] + odd], -1, 1)
    ends = [m.let(m.summed(x), f"sum({x}, axis={axis}, keepdims=true)") for axis in axes]
    m.g.outputs.extend(ends[1:])
    return ends[0]


@kind(0.4)
def long_sort(m, _):
    x = m.input(m.pick("f32", "u8", "i16"), [m.pick(1, 2), m.pick(8200, 20001)], 0, 99)
    return m.let("i64", f"argsort({x}, 1, {m.pick('true', 'false')})")


@kind(0.5)
def transposed_sum(m, _):
    dtype, dims = m.pick("f32", "f16", "i8", "i64"), [m.pick(36, 68, 70), m.pick(132, 132, 37)]
    return m.let(dtype, f"{m.input(dtype, dims)} + {m.input(dtype, dims[::-1])}.T")


@kind(0.8)
def rounds(m, _):
    """A loop that stays in one kernel: over short or long rows, or with a record of each round."""
    x = m.input(m.pick("f32", "i32"), [m.pick(2, 5), m.pick(3, 70, 4200, 8300)])
    start, record = f"$ = {x}", ""
    body = f"$ = ($ - max($, axis=1, keepdims=true) * {x}) % 5"
    if m.chance(0.4):
        start, record = f"y = {x}; $ = stack([{x}, {x}, {x}])", "; $[i] = y"
        body = f"y = (y * {x} + 1) % 5"
    clinker, python = f"{start}; loop i in range(3) {{ {body}{record} }}", f"{start}\nfor i in range(3): {body}{record}"
    return m.block(m.dtype(x), clinker, python)


@kind(0.4)
def scattered_rows(m, _):
    dtype, width = m.pick("f32", "f32", "i32", "f16"), m.pick(4, 16, 132)
    x = m.input(dtype, [m.pick(3, 50), width])
    count = m.pick(7, 300)
    at, rows = m.positions(x, 0, [count]), m.input(dtype, [count, width])
    if dtype == "f32":
        added = f"scatter_add(zeros_like({x}), 0, broadcast_to({at}[:, none], {rows}.shape), {rows})"
        return m.let(dtype, f"grad(sum({x}[{at}] * {rows}), {x})", added)
    return m.block(dtype, f"$ = {x}; $[{at}] = {rows}", f"$ = copy({x}); $[{at}] = {rows}")


@kind(0.3)
def short_rows(m, _):
    x = m.input(m.pick("f32", "f16", "i64"), [m.pick(300, 2053), m.pick(3, 5, 7, 10)])
    return m.let(m.dtype(x), f"{x} - max({x}, axis=1, keepdims=true)")


@kind(0.4)
def half_attention(m, x):
    """For tensor cores."""
    return attended(m, x, "f16", m.pick(64, 130, 257), m.pick(70, 300))


@kind(0.8)
def many_updates(m, _):
    """For atomics and for sorted keys."""
    dtype, places, count = m.pick("f32", "f32", "i32", "i32"), m.pick(5, 200, 2500), m.pick(260, 303, 4400, 4401)
    rest = m.pick([], [], [4], [18])
    x = m.input(dtype, [places, *rest])
    keys = m.positions(x, 0, [count, *[1] * len(rest)])
    updates = m.input(dtype, [count, *rest])
    return m.let(dtype, f"scatter_add({x}, 0, broadcast_to({keys}, {updates}.shape), {updates})")


@kind(0.6)
def channels(m, _):
    dtype, pixels, count = m.pick("u8", "u8", "i16", "f32"), m.pick([2400], [37, 35], [12, 96]), m.pick(2, 3, 3, 4)
    x, other = m.input(dtype, [*pixels, count], 0, 9), m.input(dtype, [*pixels, m.pick(1, 3, 4)], 0, 9)
    parts = ", ".join(f"{x}[..., {m.pick(*range(count))}] + {other}[..., -1]" for _ in range(m.pick(2, 3, 3, 4)))
    return m.let(dtype, f"stack([{parts}], axis=-1)")


@kind(0.8)
def stencil(m, _):
    dtype, reach = m.pick("u8", "i16", "f32", "f16"), m.pick(1, 1, 2)
    x = m.input(dtype, [m.pick(23, 32), m.pick(80, 96, 101)], 0, 9)
    x = m.let(dtype, f'pad({x}, {reach}, mode="{m.pick("constant", "constant", "edge", "wrap")}")')
    x = m.let(dtype, f"{x}[:, {2 * reach}:] + {x}[:, 1:{1 - 2 * reach}] + {x}[:, :{-2 * reach}]")
    return m.let(dtype, f"{x}[2:] + {x}[1:-1] + {x}[:-2]")


@kind(0.6)
def scanned_rows(m, _):
    x = m.input("f32", [m.pick(1, 5), m.pick(10, 131, 1000, 4100, 17000)], -1, 1)
    path = m.let("f32", f"cumsum({x} - {m.pick('0', f'max({x}, axis=1, keepdims=true)')}, axis=1)")
    return m.let("f32", f"{path} - {m.pick(f'{path}[:, -1:]', f'min({path}, axis=1, keepdims=true)')}")


@kind(0.4)
def overwritten_rows(m, _):
    """Many updates of a variable in place, of which the last one for each row wins."""
    dtype, rest, count = m.pick("f32", "i32", "f16"), m.pick([], [4], [18]), m.pick(260, 303, 4400)
    initial, state = m.input(dtype, [m.pick(5, 2500), *rest], kind="constants"), m.name("state")
    change = f"{state}[{m.positions(initial, 0, [count])}] = {m.input(dtype, [count, *rest])}; $ = {state} + 1"
    header = f'var {state} = load("{{weights}}", "{initial}")\n'
    return m.block(dtype, change, f"{state} = copy({initial}); {change}", header)
