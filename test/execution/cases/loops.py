"""Loops inside a kernel, loops that the host repeats, and what their rounds write in place.

test/passes/loops.clk says which loop is which.
"""

import re

from data import integers, uniform
from harness import case

SMALL = integers(-3, 4)
HEAD = re.compile(r"loop (\w+ in .*?)(?: while (.*))? \{")


def in_python(line):
    """A line of a loop. Tensors are values, so nothing changes an array that another name may have."""
    indent, code = re.fullmatch(r"( *)(.*)", line).groups()
    if head := HEAD.fullmatch(code):
        return f"{indent}for {head[1]}:\n{indent}  if not ({head[2] or True}): break"
    if target := re.match(r"(\w+)(\[.*?\] [-+*]?| [-+*])= ", code):
        return f"{indent}{target[1]} = copy({target[1]}); {code}"
    return "" if code == "}" else line


def looping(name, inputs, text, **options):
    """A case whose loops take several lines, each level indented by two spaces."""
    lines, block = [], []
    for line in (line.removeprefix("    ") for line in text.splitlines() if line.strip()):
        if not block and not line.startswith("loop "):
            lines.append(line)
            continue
        block.append(line)
        if line == "}":
            lines.append("\n".join(block) + " => " + "\n".join(map(in_python, block)))
            block = []
    case(name, inputs, lines, **options)


looping(
    "loop_elements",
    "x: f32[N], T: size, rate: f32",
    """
    y, peak, time, k = x, -inf, 0.0, astype(x * 0, i32)
    loop i in range(T) {
      y = y * rate + sin(time) / (i + 1)
      peak = maximum(peak, y)
      time += 0.25
      k = k * 3 % 101 + i
    }
    y
    peak  =>  broadcast_to(peak, x.shape)
    time
    k
    mean(y * y)
    """,
    runtime=[(37, 0), (0, 3), (1, 1), (4100, 9)],
    fixed=[(40000, 5)],
    rate=0.75,
    near=8,
)
looping(
    "loop_counts",
    "x: i32[N], n: i32, m: u8[], T: size",
    """
    a, b, c = x, x, x
    loop i in range(n - 1) {
      loop j in range(i) {
        a = a * 3 % 1001 + j
      }
    }
    loop i in range(T, 1, -2) {
      b = b * 2 + i
    }
    loop i in range(m) {
      c = c + x[i] * x[-1 - i]
    }
    a
    b
    c
    """,
    runtime=[(5, 0), (2500, 7)],
    n=6,
    m=4,
)
looping(
    "loop_short_rows",
    "s: f32[N, 2], table: f32[T, 3]",
    """
    total = 0.0
    loop i in range(T) {
      s[:, 0] += s[:, 1] * table[i, 0]
      s[:, 1] = s[:, 1] * 0.5 + table[i, i % 3]
      total += table[i, 2]
    }
    s
    total
    """,
    runtime=[(3, 0), (1300, 6)],
    near=8,
)
looping(
    "loop_while",
    "a: f32[], x: f32[N], limits: i32[4]",
    """
    root, rounds, y = a, 0, x
    loop i in range(1 << 62) while abs(root * root - a) > 1e-2 {
      root = (root + a / root) / 2
      rounds += 1
      y = y * 0.5 + root
    }
    z, passes = x, 0
    loop i in range(100) while any(abs(z) > 0.01) {
      z = z * 0.5
      passes += 1
    }
    reached = 0
    loop i in range(4) while limits[i] > 0 {
      reached = i + 1
    }
    root
    rounds
    y
    z
    passes
    reached
    """,
    runtime=[0, 5, 2051],
    fixed=[700],
    a=49.0,
    limits=[1, 2, 3, 4],
    near=8,
)
looping(
    "loop_rows",
    "x: f32[M, N], b: f32[N], T: size",
    """
    p, gain, step, spare = x, zeros([M, 1]), 1.0, x
    loop i in range(T) {
      spare = spare * 0.5 + p
      p = softmax(p * step + b * 2, axis=1) * N - mean(spare, axis=1, keepdims=true) / 8
      gain += max(p, axis=1, keepdims=true) / (i + 1)
      step *= 0.5
    }
    p
    gain
    step
    """,
    runtime=[(3, 7, 0), (0, 5, 2), (37, 1, 2), (70, 100, 3), (3, 2500, 3)],
    fixed=[(300, 5, 3), (9, 3000, 2)],
    x=uniform(0, 1),
    b=uniform(0, 1),
    near=16,
)
looping(
    "loop_records",
    "x: f32[T, N], first: f32[N]",
    """
    level, path = first, zeros([T, N])
    loop i in range(T) {
      level = level * 0.5 + x[i]
      path[i] = level
    }
    rows, sums = x, zeros([T, 3])
    loop i in range(3) {
      rows = rows - sum(rows, axis=1, keepdims=true) / 4 + i
      sums[:, i] = sum(rows, axis=1)
    }
    path
    level
    sums
    """,
    runtime=[(0, 3), (5, 1), (6, 70)],
    x=SMALL,
    first=SMALL,
    near=8,
)
looping(
    "loop_stencils",
    "u: f32[M, N], T: size",
    """
    heat = u
    loop i in range(T) {
      heat[1:-1, 1:-1] = (heat[:-2, 1:-1] + heat[2:, 1:-1] + heat[1:-1, :-2] + heat[1:-1, 2:]) * 0.25
    }
    before, now = u, u * 2
    loop i in range(T) {
      before, now = now, roll(now, 1, axis=1) - before
    }
    front, back = u, -u
    loop i in range(T) {
      back[1:, 0] = front[:-1, -1] + i
      front, back = back, front
    }
    heat
    before
    now
    front
    back
    """,
    runtime=[(4, 5, 0), (4, 5, 1), (1, 1, 2), (9, 70, 3), (40, 600, 4)],
    fixed=[(64, 256, 5)],
    u=SMALL,
)
looping(
    "loop_nested_on_host",
    "x: f32[6, N], w: f32[N, N], n: i64",
    """
    h, checks = x, 0
    loop i in range(n) while max(abs(h)) < 1e4 {
      loop j in range(i + 1) {
        h = (h @ (w * 0.25)) + j
      }
      loop j in range(astype(max(x) > -9, i64) + 1) {
        h = flip(h, axis=0) - 1
      }
      checks += 1
    }
    h
    checks
    """,
    runtime=[3, 40],
    n=4,
    near=64,
)
looping(
    "loop_slices",
    "x: i32[N, 5], at: i32, ids: i64[U]",
    """
    y, z, sums = x, x, zeros([2, 5], i32)
    loop i in range(N // 2) {
      sums = sums + x[2 * i:2 * i + 2] * (i + 1) + roll(x, i, axis=0)[:2]
      y[i:i + 2] = y[i + 1:i + 3] + y[i:i + 2]
      y[i, ::-1] = y[i]
    }
    loop i in range(3) {
      z[ids, 1:] += z[ids, :-1] + i
      z[at + i] += 1
      z[at:at + 3:2, 0] = z[0, :2]
    }
    sums
    y
    z
    """,
    runtime=[(6, 0), (6, 1), (30, 200)],
    at=1,
    ids=integers(-3, 3),
)
looping(
    "loop_f16",
    "x: f16[N], T: size",
    """
    y = x
    loop i in range(T) {
      y = astype(y * 0.5 + x, f16)
    }
    y
    """,
    runtime=[(2100, 4)],
    x=SMALL,
)
case(
    "loop_gradients",
    "x: f32[4, 3], v: f32[5, 3], ids: i32[5]",
    [
        "w, seen = x, 0 * v",
        """loop i in range(3) {
             w -= 0.25 * grad(sum(w[i:i + 2] ** 2), w)
           } => w = x * array([[0.5], [0.25], [0.25], [0.5]])""",
        "y = x",
        """loop i in range(2) {
             u = v + seen
             y[ids] = u
             seen = grad(sum(y * x), u)
           } => seen = x[ids] * array([0, 1, 0, 1, 1])[:, none]""",
        "w",
        "seen",
    ],
    x=SMALL,
    ids=[0, 1, 3, 3, 0],
)

PAST_THE_END = "y = x\nloop i in range({}) {{\n  y[{}] = i\n}}\ny"
for name, count, place, error in (
    ("size", "T", "i", "index 4 is out of range for a size of 4"),
    ("scalar", "n", "i", "an index is out of range"),
    ("slice", "n", "i:i + 2", "a slice is out of range"),
):
    text = PAST_THE_END.format(count, place)
    looping(f"loop_past_the_end_{name}", "x: f32[N], T: size, n: i32", text, runtime=[(4, 5)], n=5, error=error)
looping(
    "loop_of_no_rounds_checks_nothing",
    "x: f32[4], at: i64[], n: i32",
    """
    y = x
    loop i in range(n) {
      y = y + x[at] + x[i + 9]
    }
    y
    """,
    at=7,
    n=0,
)
looping(
    "loop_counter_outgrows_its_dtype",
    "x: i8[3], n: i32",
    """
    y = x
    loop i in range(2) {
      loop j in range(n) {
        y = y + j
      }
    }
    y
    """,
    n=200,
    error="j does not fit in i8",
)

case(
    "one_place_of_a_scan_beside_an_update",
    "x: i64[3]",
    """
    state[0] += x[2]  =>  state = asarray([1 + x[2], 1, 1])
    y = cumsum(minimum(x, state))
    y[1:2] = y[:1]
    y
    """,
    header="var state: i64[3] = 1\n",
)
