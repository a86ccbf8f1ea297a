"""Runs each graph of some models under Oclgrind, and prints what it finds. Inputs must be f32 tensors of fixed shapes.
Of a graph whose name ends in `_ends`, only the first and the last work-group run.

test/execution/simulate.py test/schedule/races.clk test/schedule/Inputs/slow-races.clk --coverage --small
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from batch import OCLGRIND, WAYS, Batch, Way
from harness import run_program
from places import BIN
from plans import plans_of

SLOWEST_SECONDS = 3600


def simulated(batch, model, graph, folder):
    """What went wrong, the results, and the plans that ran."""
    module, made = folder / "graph.module", folder / "out.npz"
    options = ["--graph", graph, "--module", module, *batch.way.compiler_options]
    compiled = run_program([BIN / "clinker", "compile", model, *options])
    assert compiled.returncode == 0, compiled.stderr
    if problem := batch.run(module, [folder / "in.npz"], made, SLOWEST_SECONDS):
        return problem, {}, set()
    with np.load(made) as results:
        return None, dict(results), batch.reached(module)


def save_inputs(parameters, folder):
    rng = np.random.default_rng(0)
    shapes = re.findall(r"(\w+): f32\[(.*?)\]", parameters)
    np.savez(folder / "in.npz", **{x: rng.random([int(n) for n in shape.split(",")], "f4") for x, shape in shapes})


def differences(results, others):
    return [name for name in others if not np.allclose(results[name], others[name], rtol=1e-4, atol=1e-4)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("-k", default="", metavar="REGEX", help="only the graphs whose names match")
    parser.add_argument("--coverage", action="store_true", help="fail unless every plan of the generic target ran")
    parser.add_argument("--small", action="store_true", help="compare with a device that grants little")
    parser.add_argument("--build-options", default="", metavar="TEXT")
    parser.add_argument("--plant", nargs=2, default=(), metavar=("RIGHT", "WRONG"), help="change the kernels' text")
    args = parser.parse_args()
    ordinary, small = Batch(WAYS["oclgrind"], args.build_options, args.plant), Batch(WAYS["oclgrind-small"])
    quick = Batch(Way(("generic",), (*OCLGRIND, "--quick")))
    problems, unreached = [], plans_of("generic")
    with tempfile.TemporaryDirectory() as temporary:
        for model in args.models:
            for graph, parameters in re.findall(r"^graph (\w+)\((.*)\) ->", model.read_text(), re.MULTILINE):
                if not re.search(args.k, graph):
                    continue
                save_inputs(parameters, Path(temporary))
                batch = quick if graph.endswith("_ends") else ordinary
                problem, results, reached = simulated(batch, model, graph, Path(temporary))
                if args.small and batch is ordinary and not problem:
                    problem, others, _ = simulated(small, model, graph, Path(temporary))
                    problem = problem or " ".join(f"{name} differs" for name in differences(results, others))
                print(f"{graph}: {problem or 'clean'}", flush=True)
                problems.append(problem)
                unreached -= reached
    if args.coverage:
        print(*(f"never ran: {plan}\n" for plan in sorted(unreached)), sep="", end="")
    return 1 if not problems or any(problems) or (args.coverage and unreached) else 0


if __name__ == "__main__":
    sys.exit(main())
