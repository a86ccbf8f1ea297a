"""Runs variables.clk for some steps, in one process and in several, and checks every variable."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from support import compile_model, read_checkpoint, refusal, run

np.save("table.npy", np.float16([7, 8]))
module = compile_model(Path(__file__).with_suffix(".clk"), "-I", ".", "--target", "cpu,generic")
STEP = ["--graph", "step", "--input", "amount=10", "-D", "L=2"]
EXPECTED = {
    "w": [-11, 32, 33],
    "copy": [10, 20, 30],
    "pair.0": [54, 54],
    "pair.1": [27, 27],
    "square_matrix": np.arange(1600).reshape(40, 40).T,
    "rows": [[0, 0], [3, 6]],
    "table": [4, 5],
    "running_mean": [1.75, 4.375],
    "running_var": [1.875, 15.875],
    "counter.w": 8,
    "read.cursor": 6,
    "hits": [[0], [1], [5], [1], [5], [1], [5], [0]],
}

for target in ("cpu", "generic"):
    results = run(module, *STEP, "--target", target, "--steps", "3", "--state", f"{target}.safetensors")
    assert_array_equal(results["before"], [1, 22, 23])
    assert_array_equal(results["after"], [11, 32, 33])
    assert_array_equal(results["of_value"], [40, 80, 120])
    variables, _ = read_checkpoint(f"{target}.safetensors")
    assert variables.keys() == EXPECTED.keys(), variables.keys()
    for name, value in EXPECTED.items():
        assert_array_equal(variables[name], value, name)

state = Path("resumed.safetensors")
for steps in ("1", "2"):
    run(module, *STEP, "--steps", steps, "--state", state)
saved = state.read_bytes()
assert saved == Path("cpu.safetensors").read_bytes()
assert_array_equal(run(module, "--graph", "read", "-D", "L=2", "--state", state)["y"], EXPECTED["w"])

for message, options in {
    "out of range": ["--graph", "look_up", "--input", "at=3", "-D", "L=2"],
    "the variable 'rows' is i32[3, 2], but the file's is i32[2, 2]": ["--graph", "read", "-D", "L=3"],
    "a variable has the size L; set it with -D L=VALUE": ["--graph", "read"],
    "--steps -1: give a whole number from 1": [*STEP, "--steps", "-1"],
    "-o names the same file": [*STEP, "-o", f"./{state}"],
    "cannot write 'absent/y.npz'": [*STEP, "-o", "absent/y.npz"],
    "'y.npy' can hold one tensor": [*STEP, "-o", "y.npy"],
}.items():
    assert message in (text := refusal(module, *options, "--state", state)), text
    assert state.read_bytes() == saved
