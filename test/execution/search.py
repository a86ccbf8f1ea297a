#!/usr/bin/env python3
"""Holds generated graphs against NumPy, and shrinks each one that fails to a small .clk file.

test/execution/search.py 0 1000 --targets cpu generic --coverage
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from generated import generate
from harness import compile_check, input_options, make_inputs, run_check, run_program

BUILD = Path(os.environ.get("CLINKER_BUILD", Path(__file__).parents[2] / "build")).resolve()
MOST_SIMULATED = 6000  # elements of one value, for Oclgrind
KERNEL = re.compile(rb"// (.*)\nkernel .*\nvoid (\w+)")


def simulated(folder):
    """A runner under Oclgrind, and its log. A race leaves the exit status 0."""
    runner, log = folder / "simulated-run", folder / "oclgrind.log"
    log.write_text("")
    checks = "--data-races --uninitialized --check-api --max-errors 2 --build-options '-cl-opt-disable -w'"
    own = shlex.quote(str(BUILD / "bin/clinker-run"))
    runner.write_text(f'#!/bin/sh\nexec oclgrind {checks} {own} "$@" --device Oclgrind 2>>{shlex.quote(str(log))}\n')
    runner.chmod(0o755)
    return runner, log


def problems_of(graph, name, target, folder):
    check, options = graph.check(name), ["--target", "generic" if target == "oclgrind" else target]
    runner, log = simulated(folder) if target == "oclgrind" else (BUILD / "bin/clinker-run", None)
    try:
        module = compile_check(check, BUILD / "bin/clinker", folder, *options)
        problems = run_check(check, runner, module, options, os.environ)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        return [str(error)]
    return [log.read_text(), *problems] if log and log.read_text() else problems


def shrunk(graph, fails):
    """A graph that still fails, and of which no simpler one does."""
    while simpler := next(filter(fails, graph.simpler()), None):
        graph = simpler
    return graph


def plans_reached(check, target, folder):
    """The plans of the kernels that ran, without their sizes."""
    module = folder / f"{check.name}.module"
    plans = {
        name.decode(): re.sub(r"\b\d+\b", "N", plan.decode()) for plan, name in KERNEL.findall(module.read_bytes())
    }
    reached = set()
    for sizes in check.sizes:
        command = [BUILD / "bin/clinker-run", "bench", module, "--target", target, "--profile", "--json"]
        timed = run_program([*command, *input_options(make_inputs(check, sizes), folder)])
        reached |= {f"{target}: {plans[launch['kernel']]}" for launch in json.loads(timed.stdout).get("profile", [])}
    return reached


def attempt(args, seed):
    graph, name, target = generate(seed), f"generated-{seed}", args.targets[seed % len(args.targets)]
    if target == "oclgrind" and max(x.size for each in graph.dtypes for x in graph.values(each)) > MOST_SIMULATED:
        return "skipped", set()
    with tempfile.TemporaryDirectory() as temporary:
        problems = partial(problems_of, name=name, target=target, folder=Path(temporary))
        if not problems(graph):
            return "passed", plans_reached(graph.check(name), target, Path(temporary)) if args.coverage else set()
        graph = shrunk(graph, problems)
    args.failures.mkdir(parents=True, exist_ok=True)
    found = "\n  ".join(problem[:700] for problem in problems_of(graph, name, target, args.failures)[:2])
    return f"FAILED {args.failures / name}.clk on {target}, {graph.sizes}:\n  {found}", set()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, help="seed")
    parser.add_argument("end", type=int, help="seed, which is not run")
    parser.add_argument("--targets", nargs="+", default=["cpu", "generic"], help="taken in turn; also oclgrind")
    parser.add_argument("--coverage", action="store_true", help="count the plans that ran")
    parser.add_argument("--failures", type=Path, default=BUILD / "test/generated", metavar="FOLDER")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    outcomes, plans = Counter(), Counter()
    with ProcessPoolExecutor(args.jobs) as pool:
        for outcome, reached in pool.map(partial(attempt, args), range(args.first, args.end)):
            plans.update(reached)
            outcomes[outcome.split()[0].lower()] += 1
            if outcome.startswith("FAILED"):
                print(outcome, flush=True)
    print(*(f"{count:6} {plan}\n" for plan, count in sorted(plans.items())), sep="", end="")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return 1 if outcomes["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
