"""Folds expressions of large constants, each of which must become the constant that NumPy gives."""

import re
import subprocess
import sys

import numpy as np

random = np.random.default_rng(0)
weights = {name: random.standard_normal((70, 5, 37), np.float32) for name in "ab"}
weights |= {"s": random.standard_normal((70, 1, 1), np.float32), "n": random.integers(-99, 99, (67, 45), np.int32)}
EXPRESSIONS = {
    "permute_dims(a, [2, 0, 1])": lambda a, **_: a.transpose(2, 0, 1),
    "permute_dims(a, [1, 2, 0])[::-1]": lambda a, **_: a.transpose(1, 2, 0)[::-1],
    "a[3:, :, ::-1]": lambda a, **_: a[3:, :, ::-1],
    "roll(a, 3, 2)": lambda a, **_: np.roll(a, 3, 2),
    "roll(a, 3, 0)": lambda a, **_: np.roll(a, 3, 0),
    "astype(a * s, f16)": lambda a, s, **_: (a * s).astype(np.float16),
    "1.5 - a / b": lambda a, b, **_: np.float32(1.5) - a / b,
    "astype(n.T, f32)": lambda n, **_: n.T.astype(np.float32),
    "n * 3": lambda n, **_: n * 3,
    "concat([a, b], 1)": lambda a, b, **_: np.concatenate([a, b], 1),
    "max(a * a, [0, 2])": lambda a, **_: (a * a).max((0, 2)),
    "sum(n, 0, i32)": lambda n, **_: n.sum(0, np.int32),
}

folder = sys.argv[1]
np.savez(f"{folder}/w.npz", **weights)
with open(f"{folder}/model.clk", "w") as model:
    model.writelines(f'const {name} = load("w.npz", "{name}")\n' for name in weights)
    model.writelines(f"graph g{i}() -> (y) {{ y = {text} }}\n" for i, text in enumerate(EXPRESSIONS))
graphs = subprocess.check_output(["clinker-opt", "--optimize", f"{folder}/model.clk"], text=True).split("graph ")[1:]
for (text, evaluate), graph in zip(EXPRESSIONS.items(), graphs, strict=True):
    expected = evaluate(**weights)
    nodes = re.findall(r"%\S+: \S+\[.*?\] = (\w+) ?(.*)", graph)
    assert [kind for kind, _ in nodes] == ["constant"], (text, [kind for kind, _ in nodes])
    data = nodes[0][1]
    if data.startswith('"'):
        actual = np.frombuffer(bytes.fromhex(data.strip('"')), expected.dtype)
    else:
        actual = np.array(data.strip("[]").split(", ")).astype(expected.dtype)
    np.testing.assert_array_equal(actual, expected.ravel(), text)
