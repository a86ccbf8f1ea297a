#!/usr/bin/env python3
"""Holds generated graphs against NumPy, and shrinks each one that fails to a small .clk file.

test/execution/search.py 0 1000 --ways cpu generic --coverage
"""

import argparse
import functools
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path

from batch import WAYS, Batch
from generated import generate
from harness import TIMEOUT_SECONDS, compile_check, run_check
from places import BIN, BUILD, MODULES, start_bundle
from plans import plans_of, unlisted
from tuned import compile_tuned

MOST_SIMULATED = 6000  # elements of one value, for Oclgrind


@functools.cache
def batch_for(way, build_options):
    return Batch(WAYS[way], build_options)


def way_of(args, seed):
    return args.ways[seed % len(args.ways)]


def name_of(args, seed):
    return f"generated-{seed}-{way_of(args, seed)}"


def module_of(check, way, folder, compiler):
    if not MODULES.is_dir():
        return compiler(check, folder, *way.compiler_options)
    made_from = (MODULES / f"{check.name}.clk").read_text()
    assert made_from == check.source, "this Python or NumPy makes another graph from the seed than the bundle's"
    return MODULES / f"{check.name}.module"


def outcome_of(graph, name, batch, seconds, compiler, folder):
    """What is wrong, and the plans that ran."""
    check = graph.check(name)
    try:
        module = module_of(check, batch.way, folder, compiler)
    except (AssertionError, subprocess.TimeoutExpired) as error:
        return [str(error)], set()
    problems = run_check(check, partial(batch.run, module, seconds=seconds))
    if problems:
        batch.stop()  # a stray write may have damaged the process
    return problems or unlisted(module, batch.way.targets[-1]), batch.reached(module)


def shrunk(graph, fails):
    """A graph that still fails, and of which no simpler one does."""
    while simpler := next(filter(fails, graph.simpler()), None):
        graph = simpler
    return graph


def attempt(args, seed):
    """Gives a line of the log."""
    way = way_of(args, seed)
    record, batch = {"seed": seed, "way": way}, batch_for(way, args.build_options)
    if time.time() > args.deadline:
        return None
    graph = generate(seed)
    if batch.way.simulator and max(x.size for each in graph.dtypes for x in graph.values(each)) > MOST_SIMULATED:
        return record | {"outcome": "too large"}
    outcome = partial(outcome_of, name=name_of(args, seed), batch=batch, seconds=args.timeout, compiler=args.compiler)
    with tempfile.TemporaryDirectory() as temporary:
        problems, reached = outcome(graph, folder=Path(temporary))
        if not problems:
            return record | {"outcome": "passed", "device": batch.device, "plans": sorted(reached)}
        if args.shrink and not MODULES.is_dir():
            graph = shrunk(graph, lambda simpler: outcome(simpler, folder=Path(temporary))[0])
            args.failures.mkdir(parents=True, exist_ok=True)
            left = f"see {args.failures / name_of(args, seed)}.clk"
            problems = [left, *(outcome(graph, folder=args.failures)[0] or problems)]
    return record | {"outcome": "failed", "problems": [problem[:700] for problem in problems[:3]]}


def search(args):
    """Gives the records of earlier runs in the log too, whose seeds are not run again."""
    with open(args.log, "a+", buffering=1) as log, ProcessPoolExecutor(args.jobs) as pool:
        log.seek(0)
        records = [json.loads(line) for line in log]
        done = {(record["seed"], record["way"]) for record in records}
        seeds = [seed for seed in range(args.first, args.end) if (seed, way_of(args, seed)) not in done]
        for future in as_completed([pool.submit(attempt, args, seed) for seed in seeds]):
            if record := future.result():
                records.append(record)
                print(json.dumps(record), file=log)
                if record["outcome"] == "failed":
                    print(f"FAILED {name_of(args, record['seed'])}", *record["problems"], sep="\n  ", flush=True)
    return records


def print_coverage(records):
    """Says whether every plan ran."""
    complete = True
    for target in sorted({WAYS[record["way"]].targets[-1] for record in records}):
        own = [record for record in records if WAYS[record["way"]].targets[-1] == target]
        counts, listed = Counter(plan for record in own for plan in record.get("plans", [])), plans_of(target)
        print(f"{target}: {len(listed & set(counts))} of {len(listed)} plans ran, each in this many graphs")
        print(*(f"{counts[plan] or 'NONE':>8}  {plan}" for plan in sorted(listed)), sep="\n")
        complete &= listed <= set(counts)
    return complete


def export_one(args, folder, seed):
    way = WAYS[way_of(args, seed)]
    module = args.compiler(generate(seed).check(name_of(args, seed)), folder, *way.compiler_options)
    module.with_suffix(".npz").unlink(missing_ok=True)
    return unlisted(module, way.targets[-1])


def export(args):
    modules = start_bundle(args.export)
    shutil.copy(BIN / "batch-run", args.export)
    with ProcessPoolExecutor(args.jobs) as pool:
        problems = set().union(*pool.map(partial(export_one, args, modules), range(args.first, args.end)))
    return "\n".join(sorted(problems)) or 0


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("first", type=int, help="seed")
    add("end", type=int, help="seed, which is not run")
    add("--ways", nargs="+", choices=WAYS, default=["cpu", "generic"], help="taken in turn")
    add("--coverage", action="store_true", help="count the plans that ran, and fail if any did not")
    add("--tuned", action="store_true", help="give each kernel one of its candidates for tuning, at random")
    add("--build-options", default="", metavar="TEXT", help="for the driver, such as =-cl-opt-disable")
    add("--log", default=os.devnull, metavar="FILE", help="a line for each graph; a later search goes on from it")
    add("--seconds", type=float, default=math.inf, help="after which no graph is started")
    add("--timeout", type=float, default=TIMEOUT_SECONDS, metavar="SECONDS", help="after which a run has hung")
    add("--no-shrink", dest="shrink", action="store_false")
    add("--failures", type=Path, default=BUILD / "test/generated", metavar="FOLDER")
    add("--export", type=Path, metavar="FOLDER", help="only compile, so that FOLDER/search.py can run elsewhere")
    add("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    args.compiler = compile_tuned if args.tuned else compile_check
    args.deadline = time.time() + args.seconds
    return args


def main():
    args = parse_arguments()
    if args.export:
        return export(args)
    records = search(args)
    complete = not args.coverage or print_coverage(records)
    totals = Counter((record["way"], record["outcome"], record.get("device", "")) for record in records)
    for (way, outcome, device), count in sorted(totals.items()):
        print(f"{way}: {count} {outcome}" + (f" on {device}" if device else ""))
    return 0 if records and complete and all(record["outcome"] != "failed" for record in records) else 1


if __name__ == "__main__":
    sys.exit(main())
