"""Runs a model's graphs under Oclgrind and prints its logs, since a race leaves its exit status 0.

Each input must be an f32 tensor of a fixed shape.
"""

import argparse
import os
import re
import subprocess
from pathlib import Path

import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("model", type=Path)
parser.add_argument("--graph")
parser.add_argument("--without-barriers", action="store_true")
given = parser.parse_args()

# Optimized code has instructions that the check for uninitialized values does not know.
options = "-cl-opt-disable" + (" -Dbarrier(flags)=" if given.without_barriers else "")
oclgrind = ["oclgrind", "--data-races", "--uninitialized", "--max-errors", "3", "--build-options", options]
random = np.random.default_rng(0)

for graph, parameters in re.findall(r"^graph (\w+)\((.*)\) ->", given.model.read_text(), re.MULTILINE):
    if given.graph not in (None, graph):
        continue
    shapes = re.findall(r"(\w+): f32\[(.*?)\]", parameters)
    np.savez("in.npz", **{name: random.random([int(n) for n in shape.split(",")], "f4") for name, shape in shapes})
    log = Path(f"{graph}.log")
    run = ["clinker", "run", given.model, "--graph", graph, "--target", "generic", "--device", "Oclgrind"]
    subprocess.run(
        [*oclgrind, "--log", log, *run, "--input", "in.npz", "-o", "out.npz"],
        env=os.environ | {"CLINKER_CACHE_DIR": ""},
        check=True,
    )
    print(log.read_text(), end="")
