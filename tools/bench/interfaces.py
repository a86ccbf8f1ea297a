"""Times what a user pays around the kernels: a call, a trip from and to host memory, and a run from file to file."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from subprocess import PIPE

import numpy as np
import softmax_script
import torch
from cases import Case, cases_of, select_workloads
from measure import Settings, child_environment
from peers import as_tuple, reuse_freed_memory, time_calls, torch_ops
from prepare import MODELS, compile_command, definitions
from reference import Reference

HERE = Path(__file__).resolve().parent
USUAL_CASES = [
    *(Case("softmax_rows", sizes) for sizes in ((16, 256), (4096, 4096))),
    *(Case("sum_last_axis", sizes) for sizes in ((256, 1024), (4096, 4096))),
    *(Case("image_normalize", sizes) for sizes in ((1, 224, 224), (1, 1080, 1920))),
    *(Case("mlp_infer", sizes) for sizes in ((4,), (16384,))),
]
GROWING_CASES = USUAL_CASES[::2]  # small, and with independent rows
CHANGING_SIZES = 24  # more than the runtime keeps plans for
FILE_WORKLOAD = "softmax_rows"
FILE_SIZES = [(16, 256), (16384, 4096)]
FILE_RUNS = 3
TORCH_OPS = torch_ops()

Times = dict[str, float]


def chosen_cases(workloads: list[str] | None, machine: str) -> list[Case]:
    return [cases_of(name, machine, [0])[0] for name in select_workloads(workloads)] if workloads else USUAL_CASES


def graph_name(case: Case, sizing: str) -> str:
    sizes = "_".join(map(str, case.sizes)) if sizing == "fixed" else sizing
    return f"{case.workload.model or case.name}_{sizes}"


def write_graphs(application: Path, cases: list[Case], sizings: list[str]) -> None:
    """Each workload is a model of its own, added as a user would add it."""
    models, includes, rows = [], [], []
    for name, (case, sizing) in {graph_name(c, s): (c, s) for c in cases for s in sizings}.items():
        graph = case.workload.model or case.name
        source = application / f"{name}.clk"  # the stub's files are named after it
        shutil.copy2(MODELS / f"{graph}.clk", source)
        fixed = " ".join(["DEFINITIONS", *definitions(case)]) if sizing == "fixed" else ""
        models.append(f'clinker_add_model({name} "{source}" NAMESPACE {name} {fixed})\n')
        models.append(f"target_link_libraries(interfaces PRIVATE {name})\n")
        includes.append(f'#include "{name}.clk.h"\n')
        rows.append(
            f'{{"{name}", graph_of(&{name}::Model::{graph}, {name}_create, {name}_release, {name}_{graph})}},\n'
        )
    (application / "models.cmake").write_text("".join(models))
    table = "std::map<std::string, MakeGraph> all_graphs() { return {\n" + "".join(rows) + "}; }\n"
    (application / "graphs.cpp").write_text('#include "graph.h"\n' + "".join(includes) + table)


def prepare(folder: Path, binaries: Path, cases: list[Case], sizings: list[str]) -> None:
    """Leaves all that `Interfaces` needs, but for the compiler."""
    build, application = binaries.resolve().parent, binaries.resolve().parent / "bench/interfaces"
    application.mkdir(parents=True, exist_ok=True)
    write_graphs(application, cases, sizings)
    options = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", f"-DClinker_DIR={build}"]
    modules = [*((case, "fixed") for case in cases), (Case(FILE_WORKLOAD, ()), "runtime")]
    commands: list[list] = [
        ["cmake", "-S", HERE / "overhead", "-B", application, *options],
        ["cmake", "--build", application, "--target", "interfaces"],
        [HERE.parent / "copy-runner.sh", binaries / "clinker-run", folder],
        *([*compile_command(binaries, *each), "--module", folder / f"{graph_name(*each)}.module"] for each in modules),
    ]
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    shutil.copy(application / "interfaces", folder)


def print_table(title: str, rows: dict[str, Times], means: bool = True) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n{title:44}" + "".join(f"{column:>13}" for column in columns))
    whole = [column for column in columns if all(column in row for row in rows.values())]
    mean = {"Geometric mean": {column: geometric_mean(row[column] for row in rows.values()) for column in whole}}
    for label, row in (rows | mean if means else rows).items():
        cells = (f"{row[column]:13,.1f}" if column in row else " " * 13 for column in columns)
        print(f"{label:44}" + "".join(cells), flush=True)


def torch_results(reference: Reference, *inputs: torch.Tensor) -> list[torch.Tensor]:
    results = reference.case.workload.body(TORCH_OPS, *(x.to(reference.device) for x in inputs))
    return [y.contiguous() for y in as_tuple(results)]


def time_torch_trips(reference: Reference) -> Times:
    """Eager PyTorch from and to host memory, and the floor: the copies alone, on a GPU from and to pinned memory."""
    x, *weights = (torch.from_numpy(np.load(path)) for path in reference.inputs.values())
    device = reference.device
    weights = [weight.to(device) for weight in weights]

    def call(host: torch.Tensor) -> list[torch.Tensor]:
        return torch_results(reference, host, *weights)

    def copy(targets: list[torch.Tensor], sources: list[torch.Tensor]) -> None:
        for target, source in zip(targets, sources, strict=True):
            target.copy_(source)

    x_there, ys_there = x.to(device, copy=True), call(x)
    ys = [y.to("cpu", copy=True) for y in ys_there]
    trips: dict[str, Callable] = {"torch fresh": lambda: [y.cpu() for y in call(x)]}
    x_near, *ys_near = (tensor.pin_memory() if device == "cuda" else tensor for tensor in (x, *ys))
    if device == "cuda":
        trips |= {"torch kept": lambda: copy(ys, call(x)), "pinned": lambda: copy(ys_near, call(x_near))}
    trips["copies"] = lambda: copy([x_there, *ys_near], [x_near, *ys_there])
    return {name: time_calls(trip, lambda _: None)["stream_us"] for name, trip in trips.items()}


def run_torch_on_files(reference: Reference, target: Path) -> None:
    inputs = (torch.from_numpy(np.load(path)) for path in reference.inputs.values())
    np.savez(target, *(y.cpu().numpy() for y in torch_results(reference, *inputs)))


def best_ms(work: Callable, target: Path, runs: int = FILE_RUNS) -> float:
    times = []
    for _ in range(runs):
        target.unlink(missing_ok=True)
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times) * 1e3


def copy_durably(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("rb") as file:
        os.fsync(file.fileno())


class Interfaces:
    def __init__(self, settings: Settings, compiler: Path, scratch: Path) -> None:
        self.settings, self.compiler, self.scratch = settings, compiler, scratch
        self.environment = child_environment(settings, scratch)
        self.is_right = True
        self.accepted: list[list[np.ndarray]] = []  # judging a large result takes seconds

    def reference(self, case: Case) -> Reference:
        self.accepted.clear()
        return Reference(case, self.scratch / case.name, self.settings.machine)

    def runner(self, verb: str, case: Case, sizing: str) -> list[str | Path]:
        return [self.settings.folder / "clinker-run", verb, self.settings.folder / f"{graph_name(case, sizing)}.module"]

    def run(self, *command: str | Path, **variables: str) -> str:
        environment, timeout = self.environment | variables, self.settings.timeout
        return subprocess.check_output(command, env=environment, text=True, timeout=timeout)

    def check(self, label: str, results: list[np.ndarray], reference: Reference) -> None:
        if any(all(map(np.array_equal, results, known)) for known in self.accepted):
            return
        verdict = reference.judge(results)
        if verdict["right"]:
            self.accepted.append(results)
        else:
            print(f"WRONG: {label} has an error of {verdict['error']:.1e}")
            self.is_right = False

    def check_bytes(self, path: Path, reference: Reference, more_rows: int) -> None:
        """The file has results like those accepted so far. Rows past theirs repeat them, and the last are judged."""
        results = []
        with path.open("rb") as file:
            for like in self.accepted[0]:
                rows = np.fromfile(file, like.dtype, -1 if more_rows else like.size).reshape(-1, *like.shape[1:])
                results.append(np.roll(rows[more_rows:], more_rows, axis=0).reshape(like.shape))
        self.check(f"{reference.case.name} ({path.stem})", results, reference)

    def time_graph(self, application: subprocess.Popen, graph: str, reference: Reference, sizes: int) -> Times:
        assert application.stdin and application.stdout
        words = [graph, f'"{reference.folder}"', sizes]
        for (_, shape), path in zip(reference.case.specs, reference.inputs.values(), strict=True):
            words += [len(shape), *shape, f'"{path}"']
        print(*words, file=application.stdin, flush=True)
        answer = application.stdout.readline().split()
        if not answer:
            raise SystemExit(f"error: the application failed on {graph}")
        for path in reference.folder.glob("*.result"):
            self.check_bytes(path, reference, sizes - 1 if path.stem == "changing" else 0)
            path.unlink()
        return dict(zip(answer[::2], map(float, answer[1::2]), strict=True))

    def time_runs(self, reference: Reference) -> Times:
        case, target = reference.case, reference.folder / "results.npz"
        files = [*reference.input_options(), "-o", str(target)]
        commands = {"runner": self.runner("run", case, "fixed")}
        if self.compiler.exists():
            commands["clinker run"] = [self.compiler, "run", *compile_command(self.compiler.parent, case, "fixed")[2:]]
        times = {}
        for name, command in commands.items():
            times[name] = best_ms(partial(self.run, *command, *files), target)
            with np.load(target) as results:
                self.check(f"{case.name} ({name})", list(results.values()), reference)
        return times | {"torch loaded": best_ms(partial(run_torch_on_files, reference, target), target)}

    def time_case(self, application: subprocess.Popen, reference: Reference, sizings: list[str]) -> dict[str, Times]:
        case, runs = reference.case, self.time_runs(reference)
        if not self.accepted:
            return {}
        fixed = self.time_graph(application, graph_name(case, "fixed"), reference, 1)
        report = json.loads(self.run(*self.runner("bench", case, "fixed"), "--json", *reference.input_options()))
        calls = {"runner": report["stream_us"], "C++": fixed.pop("stub"), "C": fixed.pop("c")}
        if "runtime" in sizings:
            sizes = CHANGING_SIZES if case in GROWING_CASES else 1
            free = self.time_graph(application, graph_name(case, "runtime"), reference, sizes)
            calls |= {"run-time": free["stub"]} | {way: free[way] for way in ("steady", "changing") if way in free}
        return {
            "A call, in us": calls,
            "Upload, call and download, in us": fixed | time_torch_trips(reference),
            "From .npy files to an .npz file, in ms": runs,
        }

    def time_cases(self, cases: list[Case], sizings: list[str]) -> None:
        tables = defaultdict[str, dict[str, Times]](dict)
        command = [self.settings.folder / "interfaces"]
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=self.environment, text=True) as application:
            for case in cases:
                reference = self.reference(case)
                for title, times in self.time_case(application, reference, sizings).items():
                    tables[title][graph_name(case, "fixed")] = times
                shutil.rmtree(reference.folder)
        for title, rows in tables.items():
            print_table(title, rows)

    def time_processes(self, reference: Reference, source: Path) -> Times:
        target = source.with_stem("y")

        def checked_ms(work: Callable, runs: int = FILE_RUNS) -> float:
            time_ms = best_ms(work, target, runs)
            self.check(f"a run to {target.name}", [softmax_script.load(str(target), "y")], reference)
            return time_ms

        files: list[str | Path] = ["--input", source, "-o", target]
        runner = [*self.runner("run", reference.case, "runtime"), *files]
        whole = [self.compiler, "run", MODELS / f"{FILE_WORKLOAD}.clk", *files]
        script = [sys.executable, softmax_script.__file__]
        times = {"runner": checked_ms(lambda: self.run(*runner))}
        if self.compiler.exists():
            times["clinker run"] = checked_ms(lambda: self.run(*whole))
        times["numpy"] = checked_ms(lambda: self.run(*script, "numpy", source, target))
        times["copy"] = best_ms(lambda: copy_durably(source, target), target)
        if source.suffix == ".npy":
            caches = ("CLINKER_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
            empty = {cache: tempfile.mkdtemp(dir=self.scratch) for cache in caches}
            times["cold"] = checked_ms(lambda: self.run(*(whole if self.compiler.exists() else runner), **empty), 1)
            times["torch"] = checked_ms(lambda: self.run(*script, reference.device, source, target), 1)
        return times

    def time_files(self) -> None:
        rows = {}
        for sizes in FILE_SIZES:
            reference = self.reference(Case(FILE_WORKLOAD, sizes))
            x = np.load(reference.inputs["x"])
            for extension in ("npy", "npz", "safetensors"):
                source = reference.folder / f"x.{extension}"
                softmax_script.save(str(source), x=x)
                os.sync()
                rows[f"{x.nbytes / 1024:,.0f} KiB of .{extension}"] = self.time_processes(reference, source)
            shutil.rmtree(reference.folder)
        print_table("From file to file, in ms", rows, means=False)


def measure(settings: Settings, compiler: Path, parts: list[str], cases: list[Case], sizings: list[str]) -> bool:
    reuse_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        interfaces = Interfaces(settings, compiler, Path(scratch))
        print(interfaces.run(settings.folder / "clinker-run", "devices"), end="")
        if "calls" in parts:
            interfaces.time_cases(cases, sizings)
        if "files" in parts:
            interfaces.time_files()
        return interfaces.is_right
