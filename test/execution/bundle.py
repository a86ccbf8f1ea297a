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
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from cases import CHECKS
from harness import compile_check, run_check

HERE = Path(__file__).resolve().parent


def export_one(args, name):
    module = compile_check(CHECKS[name], args.bin / "clinker", args.folder / "modules")
    module.with_suffix(".gz").write_bytes(gzip.compress(module.read_bytes()))
    module.unlink()
    return []


def replay_one(args, job):
    name, target = job.split()
    packed = HERE / "modules" / f"{name}.gz"
    if not packed.exists():
        return ["it did not compile"]
    options = ["--target", target, *(["--device", args.device] if args.device else [])]
    libraries = os.pathsep.join(filter(None, [str(HERE / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
    environment = os.environ | {"LD_LIBRARY_PATH": libraries}
    with tempfile.NamedTemporaryFile(suffix=".module", buffering=0) as module:
        module.write(gzip.decompress(packed.read_bytes()))
        return run_check(CHECKS[name], HERE / "clinker-run", module.name, options, environment)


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
    shutil.copytree(HERE, args.folder, ignore=shutil.ignore_patterns("__pycache__", "test_*"), dirs_exist_ok=True)
    subprocess.run([HERE.parents[1] / "tools/copy-runner.sh", args.bin / "clinker-run", args.folder], check=True)
    for stale in args.folder.glob("modules/*.gz"):
        stale.unlink()
    (args.folder / "modules").mkdir(exist_ok=True)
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
    command.add_argument("--bin", type=Path, default=HERE.parent.parent / "build/bin")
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
