"""Times what a user pays around the kernels: a call, a trip from and to host memory, and a run from file to file."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE

import numpy as np
import softmax_script
import torch
from cases import Case
from measure import Settings, child_environment
from peers import reuse_freed_memory, time_calls, torch_ops
from prepare import MODELS
from reference import Reference

HERE = Path(__file__).resolve().parent
SIZES: dict[str, dict[str, tuple[int, ...]]] = {  # as in overhead/interfaces.clk
    "softmax_rows": {"small": (16, 256), "large": (4096, 4096)},
    "sum_last_axis": {"small": (256, 1024), "large": (4096, 4096)},
    "image_normalize": {"small": (1, 224, 224), "large": (1, 1080, 1920)},
    "mlp_infer": {"small": (4,), "large": (16384,)},
}
CHANGING_SIZES = 24  # more than the runtime keeps plans for
FILE_WORKLOAD = "softmax_rows"
FILE_SIZES = [(16, 256), (16384, 4096)]
FILE_RUNS = 3

Times = dict[str, float]


def prepare(folder: Path, binaries: Path) -> None:
    """Leaves all that `Interfaces` needs, but for the compiler."""
    build, application = binaries.resolve().parent, binaries.resolve().parent / "bench/overhead"
    options = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", f"-DClinker_DIR={build}"]
    for command in (
        ["cmake", "-S", HERE / "overhead", "-B", application, *options],
        ["cmake", "--build", application, "--target", "interfaces"],
        [HERE.parent / "copy-runner.sh", binaries / "clinker-run", folder],
        [binaries / "clinker", "compile", HERE / "overhead/interfaces.clk", "--module", folder / "interfaces.module"],
    ):
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    shutil.copy(application / "interfaces", folder)


def print_table(title: str, rows: dict[str, Times]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n{title:32}" + "".join(f"{column:>12}" for column in columns))
    for label, row in rows.items():
        cells = (f"{row[column]:12,.1f}" if column in row else " " * 12 for column in columns)
        print(f"{label:32}" + "".join(cells), flush=True)


def time_torch_trips(reference: Reference) -> Times:
    """Eager PyTorch from and to host memory, and the floor: the copies alone, on a GPU from and to pinned memory."""
    x, *weights = (torch.from_numpy(np.load(path)) for path in reference.inputs.values())
    device, ops = reference.device, torch_ops()
    weights = [weight.to(device) for weight in weights]

    def call(host: torch.Tensor) -> torch.Tensor:
        return reference.case.workload.body(ops, host.to(device), *weights).contiguous()

    x_there, y_there = x.to(device, copy=True), call(x)
    y = y_there.to("cpu", copy=True)
    trips: dict[str, Callable] = {"torch fresh": lambda: call(x).cpu()}
    x_near, y_near = (x.pin_memory(), y.pin_memory()) if device == "cuda" else (x, y)
    if device == "cuda":
        trips |= {"torch kept": lambda: y.copy_(call(x)), "pinned": lambda: y_near.copy_(call(x_near))}
    trips["copies"] = lambda: (x_there.copy_(x_near), y_near.copy_(y_there))
    return {name: time_calls(trip, lambda _: None)["stream_us"] for name, trip in trips.items()}


def copy_durably(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    with target.open("rb") as file:
        os.fsync(file.fileno())


class Interfaces:
    def __init__(self, settings: Settings, compiler: Path, scratch: Path) -> None:
        self.settings, self.compiler, self.scratch = settings, compiler, scratch
        self.environment = child_environment(settings, scratch)
        self.module = settings.folder / "interfaces.module"
        self.is_right = True
        self.accepted: list[np.ndarray] = []  # judging a large result takes seconds

    def reference(self, name: str, sizes: tuple[int, ...]) -> Reference:
        self.accepted.clear()
        return Reference(Case(name, sizes), self.scratch / name, self.settings.machine)

    def run(self, *command: str | Path, **variables: str) -> str:
        environment, timeout = self.environment | variables, self.settings.timeout
        return subprocess.check_output(command, env=environment, text=True, timeout=timeout)

    def check(self, label: str, result: np.ndarray, reference: Reference, more_rows: int = 0) -> None:
        """Rows past the reference's repeat its own, and the last ones are judged."""
        rows = result.reshape(-1, *reference.results[0].shape[1:])
        if any(np.array_equal(rows, known) for known in self.accepted):
            return
        verdict = reference.judge([np.roll(rows[more_rows:], more_rows, axis=0)])
        if verdict["right"]:
            self.accepted.append(rows)
        else:
            print(f"WRONG: {label} has an error of {verdict['error']:.1e}")
            self.is_right = False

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
            more_rows = sizes - 1 if path.stem == "changing" else 0
            self.check(f"{graph} ({path.stem})", np.fromfile(path, np.float32), reference, more_rows)
            path.unlink()
        return dict(zip(answer[::2], map(float, answer[1::2]), strict=True))

    def runner_us(self, graph: str, reference: Reference) -> float:
        inputs = [f"--input={name}={path}" for name, path in reference.inputs.items()]
        report = self.run(
            self.settings.folder / "clinker-run", "bench", self.module, "--graph", graph, "--json", *inputs
        )
        return json.loads(report)["stream_us"]

    def time_calls_and_trips(self) -> None:
        calls: dict[str, Times] = {}
        trips: dict[str, Times] = {}
        command = [self.settings.folder / "interfaces"]
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=self.environment, text=True) as app:
            for name, size in ((name, size) for name, sizes in SIZES.items() for size in sizes):
                reference, label = self.reference(name, SIZES[name][size]), f"{name} {size}"
                fixed = self.time_graph(app, f"{name}_{size}", reference, 1)
                free = self.time_graph(app, name, reference, CHANGING_SIZES if size == "small" else 1)
                calls[label] = {
                    "runner": self.runner_us(f"{name}_{size}", reference),
                    "C++": fixed["stub"],
                    "C": fixed["c"],
                    "run-time": free["stub"],
                } | {order: free[order] for order in ("steady", "changing") if order in free}
                trips[label] = {way: fixed[way] for way in ("fresh", "kept", "mapped") if way in fixed}
                trips[label] |= time_torch_trips(reference)
                shutil.rmtree(reference.folder)
        print_table("A call, in us", calls)
        print_table("Upload, call and download, in us", trips)

    def time_processes(self, reference: Reference, source: Path) -> Times:
        target = source.with_stem("y")

        def best_ms(work: Callable, runs: int = FILE_RUNS, name: str = "y") -> float:
            times = []
            for _ in range(runs):
                target.unlink(missing_ok=True)
                start = time.perf_counter()
                work()
                times.append(time.perf_counter() - start)
            if name == "y":
                self.check(f"a run to {target.name}", softmax_script.load(str(target), name), reference)
            return min(times) * 1e3

        files: list[str | Path] = ["--input", source, "-o", target]
        runner = [self.settings.folder / "clinker-run", "run", self.module, "--graph", FILE_WORKLOAD, *files]
        whole = [self.compiler, "run", MODELS / f"{FILE_WORKLOAD}.clk", *files]
        script = [sys.executable, softmax_script.__file__]
        times = {"runner": best_ms(lambda: self.run(*runner))}
        if self.compiler.exists():
            times["clinker run"] = best_ms(lambda: self.run(*whole))
        times["numpy"] = best_ms(lambda: self.run(*script, "numpy", source, target))
        times["copy"] = best_ms(lambda: copy_durably(source, target), name="x")
        if source.suffix == ".npy":
            caches = ("CLINKER_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
            empty = {cache: tempfile.mkdtemp(dir=self.scratch) for cache in caches}
            times["cold"] = best_ms(lambda: self.run(*(whole if self.compiler.exists() else runner), **empty), 1)
            times["torch"] = best_ms(lambda: self.run(*script, reference.device, source, target), 1)
        return times

    def time_files(self) -> None:
        rows = {}
        for sizes in FILE_SIZES:
            reference = self.reference(FILE_WORKLOAD, sizes)
            x = np.load(reference.inputs["x"])
            for extension in ("npy", "npz", "safetensors"):
                source = reference.folder / f"x.{extension}"
                softmax_script.save(str(source), x=x)
                os.sync()
                rows[f"{x.nbytes / 1024:,.0f} KiB of .{extension}"] = self.time_processes(reference, source)
            shutil.rmtree(reference.folder)
        print_table("From file to file, in ms", rows)


def measure(settings: Settings, compiler: Path, parts: list[str]) -> bool:
    reuse_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        interfaces = Interfaces(settings, compiler, Path(scratch))
        print(interfaces.run(settings.folder / "clinker-run", "devices"), end="")
        if "calls" in parts:
            interfaces.time_calls_and_trips()
        if "files" in parts:
            interfaces.time_files()
        return interfaces.is_right
