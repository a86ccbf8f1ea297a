#!/usr/bin/env python3
"""Checks and times Clinker and its peers on the same workloads. README.md beside this file explains."""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import prepare
from cases import BEST_TARGET, DEFAULT_GROUPS, GROUPS, Case, Variant, cases_of, select_workloads
from peers import PEERS, SEARCHING_PEERS
from report import Report

BINARIES = Path(__file__).resolve().parent.parent.parent / "build/bin"
ICDS = {"gpu": "libnvidia-opencl.so.1", "cpu": "libpocl.so.2"}


def chosen_cases(args: argparse.Namespace) -> list[Case]:
    names = select_workloads(args.workloads or DEFAULT_GROUPS)
    return [case for name in names for case in cases_of(name, args.machine, args.offsets or [0])]


def prepare_command(args: argparse.Namespace) -> bool:
    sizings = args.sizes or ["fixed"]
    compiled = prepare.add_build(args.folder, args.name, args.bin, args.machine, chosen_cases(args), sizings)
    if args.carry_peers:
        prepare.carry_opencl_peers(args.folder)
    return compiled


def prepared_modules(args: argparse.Namespace) -> tuple[str, dict[Case, dict[Variant, Path]]]:
    """The kind of machine that the folder is for, and those of its modules that the options choose."""
    machines, modules = set(), defaultdict[Case, dict[Variant, Path]](dict)
    names = args.workloads and select_workloads(args.workloads)
    for path in sorted(args.folder.resolve().glob("builds/*/manifest.json")):
        build, manifest = path.parent, json.loads(path.read_text())
        for entry in manifest["entries"]:
            case = Case(entry["name"], tuple(entry["sizes"]), entry["offset"])
            filters = (
                (build.name, args.builds),
                (case.name, names),
                (case.offset, args.offsets),
                (entry["sizing"], args.sizes),
            )
            if all(not chosen or value in chosen for value, chosen in filters):
                machines.add(manifest["machine"])
                for target in args.targets or [BEST_TARGET[manifest["machine"]]]:
                    modules[case][Variant(build.name, target, entry["sizing"])] = build / entry["module"]
    if len(machines) != 1:
        problem = (
            "builds for both kinds of machine; choose with --builds" if machines else "no such modules; run prepare"
        )
        raise SystemExit(f"error: {args.folder} holds {problem}")
    return machines.pop(), modules


def measure_command(args: argparse.Namespace) -> bool:
    machine, modules = prepared_modules(args)
    from measure import Settings, measure  # needs PyTorch, which preparing does not

    peers = args.peers
    if peers is None:
        has_clblast = prepare.CLBLAST.exists() or (args.folder / "lib" / prepare.CLBLAST.name).exists()
        peers = [peer for peer in PEERS if peer not in SEARCHING_PEERS and (peer != "clblast" or has_clblast)]
        if machine == "gpu" or not any(case.workload.precision for case in modules):
            peers.remove("onnxruntime")
    peers = list(dict.fromkeys([*peers, *(SEARCHING_PEERS if args.search else [])]))
    settings = Settings(args.folder.resolve(), machine, peers, args.icd or ICDS[machine], args.timeout, args.profile)
    report = Report(machine, args.recorded, args.json)
    measure(settings, modules, report)
    return report.finish()


def run_command(args: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        args.folder, args.name, args.builds, args.carry_peers = Path(folder), "clinker", None, False
        prepare_command(args)
        return measure_command(args)


def compile_time_command(args: argparse.Namespace) -> bool:
    prepare.time_compiler(args.bin, chosen_cases(args), args.sizes or ["fixed"])
    return True


def interfaces_command(args: argparse.Namespace) -> bool:
    import interfaces  # needs PyTorch
    from measure import Settings

    cases = interfaces.chosen_cases(args.workloads, args.machine)
    sizings = ["fixed"] if args.workloads else ["fixed", "runtime"]
    if "prepare" in args.steps:
        interfaces.prepare(args.folder.resolve(), args.bin, cases, sizings)
    settings = Settings(args.folder.resolve(), args.machine, [], ICDS[args.machine], timeout=60, profile=False)
    return args.steps == ["prepare"] or interfaces.measure(settings, args.bin / "clinker", args.steps, cases, sizings)


def plot_command(args: argparse.Namespace) -> bool:
    from plot import plot  # needs Matplotlib

    plot(args.results, args.picture)
    return True


def shared_options() -> tuple[argparse.ArgumentParser, ...]:
    choosing, compiling, measuring = (argparse.ArgumentParser(add_help=False) for _ in range(3))
    add = choosing.add_argument
    add(
        "-w",
        "--workloads",
        nargs="+",
        metavar="NAME",
        help=f"workloads, or the groups {', '.join(GROUPS)}",
    )
    add("--sizes", nargs="+", choices=["fixed", "runtime"], help="fix the sizes by -D, or leave them to run time")
    add("--offsets", nargs="+", type=int, metavar="N", help="add this to every size, such as 0 1 -1")
    add = compiling.add_argument
    add("--machine", choices=list(ICDS), default="gpu", help="whose sizes to use (default: gpu)")
    add("--bin", type=Path, default=BINARIES, help="the folder with clinker and clinker-run")
    add = measuring.add_argument
    add("--targets", nargs="+", choices=["nvidia", "generic", "cpu"], help="default: the machine's best")
    add("--peers", nargs="*", choices=list(PEERS), help="default: all that do not search; none if left empty")
    add("--search", action="store_true", help="add the searching peers, which take minutes")
    add("--recorded", nargs="+", type=Path, default=[], metavar="JSON", help="earlier runs, for the peers not run now")
    add("--profile", action="store_true", help="show each launch's time")
    add("--json", type=Path, metavar="FILE", help="write all figures here, after each case")
    add("--icd", metavar="LIBRARY", help="the OpenCL driver (default: NVIDIA's for gpu, PoCL for cpu)")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one contestant on one case (default: 60)")
    return choosing, compiling, measuring


def main() -> int:
    choosing, compiling, measuring = shared_options()
    parser = argparse.ArgumentParser(description=__doc__)
    add_command = parser.add_subparsers(required=True).add_parser

    command = add_command("run", parents=[choosing, compiling, measuring], help="prepare and measure on this machine")
    command.set_defaults(function=run_command)

    command = add_command("prepare", parents=[choosing, compiling], help="compile the workloads into a folder")
    command.add_argument("folder", type=Path)
    command.add_argument("--name", default="clinker", help="of this build, to keep several side by side")
    command.add_argument("--carry-peers", action="store_true", help="add tinygrad, and CLBlast if it is installed")
    command.set_defaults(function=prepare_command)

    command = add_command("measure", parents=[choosing, measuring], help="check and time what a folder holds")
    command.add_argument("folder", type=Path)
    command.add_argument("--builds", nargs="+", metavar="NAME", help="default: all in the folder")
    command.set_defaults(function=measure_command)

    command = add_command("compile-time", parents=[choosing, compiling], help="time the compiler")
    command.set_defaults(function=compile_time_command)

    command = add_command("interfaces", parents=[compiling], help="time the stub, the C API, transfers and files")
    command.add_argument("folder", type=Path)
    command.add_argument(
        "-w", "--workloads", nargs="+", metavar="NAME", help="at fixed sizes, in place of the usual four"
    )
    steps = ["prepare", "calls", "files"]
    command.add_argument("--steps", nargs="+", choices=steps, default=steps, help="default: all")
    command.set_defaults(function=interfaces_command)

    command = add_command("plot", help="draw the sweep, or the speed beside the peers")
    command.add_argument("results", type=Path, nargs="+", help="written by --json")
    command.add_argument("picture", type=Path, help="an .svg or .png file")
    command.set_defaults(function=plot_command)

    args = parser.parse_args()
    return 0 if args.function(args) else 1


if __name__ == "__main__":
    sys.exit(main())
