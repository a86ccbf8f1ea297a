"""Runs updates.clk, and holds its results and variables against NumPy's."""

import json
import subprocess
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from support import compile_model, read_checkpoint, refusal, run

source = Path(__file__).with_suffix(".clk")
module = compile_model(source, "--target", "cpu,generic")
IDS, X, A = np.array([3, 0, 3, -2]), np.arange(8, dtype="f4"), np.arange(96, dtype="f4").reshape(8, 12)
np.savez("overlaps.npz", ids=IDS)
np.savez("remember.npz", x=X, a=A)
np.save("x.npy", np.float32([-2, -1, 0, 1, 2]))


def call(graph, target, *inputs, state=None):
    """The results, and the variables."""
    state = state or f"{graph}.{target}.safetensors"
    given = [word for each in inputs for word in ("--input", each)]
    results = run(module, "--graph", graph, "--target", target, "-D", "L=5", "--state", state, *given)
    return results, read_checkpoint(state)[0]


def check_overlaps(target):
    w = np.arange(24).reshape(6, 4)
    expected = {"row": w[0].copy()}
    w[0] = 100
    w[1:3] = w[2:4]
    expected["whole"] = w.copy()
    w[2] += w[2, ::-1]
    old = w[:, 0].copy()
    w[IDS, 1:] = w[IDS + 1, :-1] + 1
    w[2:4, 0] = -1
    expected["late"] = old + w[:, 0]
    w[:, 3] = w[:, 2]
    results, variables = call("overlaps", target, "at=2", "overlaps.npz")
    for name, value in (expected | {"again": w}).items():
        assert_array_equal(results[name], value, name)
    assert_array_equal(variables["w"], w)


def check_cache(target):
    cache = np.zeros((2, 3, 5, 4))
    for at in (0, 4):
        cache[:, :, at] = np.reshape([X @ A, X @ (2 * A)], (2, 3, 4))
        results, variables = call("remember", target, "remember.npz", f"at={at}")
        assert_array_equal(results["seen"], cache[:, :, : at + 1].sum(2))
        assert_array_equal(variables["cache"], cache)
    options = ["--graph", "remember", "-D", "L=5", "--input", "remember.npz", "--input", "at=5"]
    assert "index 5 is out of range for a size of 5" in refusal(module, *options)


def check_rounds(target):
    w = np.arange(24).reshape(6, 4)
    for i in range(3):
        w[1] += i
        for j in range(2):
            w[i, j] = w[0, 0] + j
    for count in (3, 0):
        results, variables = call("rounds", target, f"n={count}")
        assert_array_equal(variables["w"], w)
        assert results["y"] == w.sum()
    results, variables = call("fit", target, "x=x.npy", "n=60")
    assert_allclose(variables["line"], [2, -1], atol=1e-5)
    assert results["loss"] < 1e-9


def check_draws(target):
    first, second = (call("draws", target, "on_host=0")[0] for _ in range(2))
    words = np.concatenate([each[name].ravel() for each in (first, second) for name in ("single", "nested")])
    assert len(set(words)) == len(words)
    assert_array_equal(first["total"], first["single"].sum(0, np.uint32))
    return first


for target in ("cpu", "generic"):
    check_overlaps(target)
    check_cache(target)
    check_rounds(target)
cpu, generic = check_draws("cpu"), check_draws("generic")
assert all(np.array_equal(cpu[name], generic[name]) for name in cpu)
assert_array_equal(call("draws_in_kernel", "cpu")[0]["total"], cpu["total"])

explained = subprocess.run(["clinker", "explain", source, "--json"], capture_output=True, check=True)
loops = {graph["graph"]: len(graph["loops"]) for graph in json.loads(explained.stdout)["graphs"]}
assert loops["draws"] > 0 == loops["draws_in_kernel"], loops
