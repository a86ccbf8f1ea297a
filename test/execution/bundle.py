#!/usr/bin/env python3
"""Packs the execution tests into a folder that replays on a machine with only NumPy and an OpenCL driver.

    test/execution/bundle.py export FOLDER
    python3 FOLDER/bundle.py replay --targets nvidia generic

The folder holds the runner, each case's module for all targets, and a copy of this one, which makes the
inputs from their seeds and evaluates NumPy's results there.
"""

import argparse
import gzip
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from accuracy import compile_sweep
from cases import CHECKS
from harness import compile_check, run_check, run_module
from places import MODULES, start_bundle


def export_one(args, name):
    module = compile_check(CHECKS[name], args.folder / MODULES.name)
    module.with_suffix(".gz").write_bytes(gzip.compress(module.read_bytes()))
    module.unlink()
    return []


def replay_one(args, job):
    name, target = job.split()
    packed = MODULES / f"{name}.gz"
    if not packed.exists():
        return ["it did not compile"]
    options = ["--target", target, *(["--device", args.device] if args.device else [])]
    with tempfile.NamedTemporaryFile(suffix=".module", buffering=0) as module:
        module.write(gzip.decompress(packed.read_bytes()))
        return run_check(CHECKS[name], partial(run_module, module.name, options))


def attempt(function, args, job):
    try:
        return function(args, job)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        return [str(error)]


def run_all(function, args, jobs):
    failed = 0
    with ProcessPoolExecutor(args.jobs) as pool:
        for job, problems in zip(jobs, pool.map(partial(attempt, function, args), jobs), strict=True):
            if problems:
                failed += 1
                print(f"FAILED {job}", *(f"  {problem[:600]}" for problem in problems[:5]), sep="\n", flush=True)
    print(f"{len(jobs) - failed} passed, {failed} failed")
    return 1 if failed else 0


def export(args, names):
    modules = start_bundle(args.folder)
    for stale in modules.glob("*.gz"):
        stale.unlink()
    compile_sweep(modules)
    return run_all(export_one, args, names)


def replay(args, names):
    return run_all(replay_one, args, [f"{name} {target}" for name in names for target in args.targets])


def main():
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("-k", default="", metavar="REGEX", help="only the cases whose names match")
    shared.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("export", parents=[shared])
    command.add_argument("folder", type=Path)
    command.set_defaults(function=export)

    command = commands.add_parser("replay", parents=[shared])
    command.add_argument("--targets", nargs="+", choices=["generic", "nvidia", "cpu"], default=["generic"])
    command.add_argument("--device", metavar="TEXT", help="part of the device's name (default: the best device)")
    command.set_defaults(function=replay)

    args = parser.parse_args()
    names = [name for name in CHECKS if re.search(args.k, name)]
    if not names:
        parser.error(f"no case matches {args.k}")
    return args.function(args, names)


if __name__ == "__main__":
    sys.exit(main())
