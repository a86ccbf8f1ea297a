"""Fills a folder with all that measuring needs, so that the measuring machine needs no compiler.

FOLDER/builds/NAME/   one build of Clinker: its runner, its modules and their manifest.json
FOLDER/lib/           shared libraries that the other machine may lack
FOLDER/wheels/        tinygrad
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import networks
import numpy as np
from cases import Case
from goals import COMPILE_SECONDS, POINTWISE
from operators import torch_ops
from registry import Spec

MODELS = Path(__file__).resolve().parent / "models"
TINYGRAD = "tinygrad==0.13.0"
CLBLAST = Path("/usr/lib/x86_64-linux-gnu/libclblast.so.1")


def exported(network: Callable, specs: list[Spec]) -> Path:
    """The network's .onnx file, which is kept in the user's cache until networks.py changes."""
    version = zlib.crc32(Path(networks.__file__).read_bytes())
    path = cache_folder("networks") / f"{version:08x}" / f"{network.__name__}.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        arrays = [np.ones(shape, np.float32 if dtype == "float32" else np.int64) for dtype, shape in specs]
        networks.export(network, torch_ops(), arrays, path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def cache_folder(purpose: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / f"clinker-bench-{purpose}"


def definitions(case: Case) -> list[str]:
    return [f"{name}={size}" for name, size in zip(case.workload.size_names, case.sizes, strict=True)]


def compile_command(binaries: Path, case: Case, sizing: str) -> list[str]:
    command = [str(binaries / "clinker"), "compile"]
    if (precision := case.workload.precision) and not case.workload.model:
        command += [str(exported(case.workload.body, case.specs)), "--precision", precision]
    else:
        command.append(str(MODELS / f"{case.workload.model or case.name}.clk"))
    if sizing == "fixed":
        command += [word for definition in definitions(case) for word in ("-D", definition)]
    return command


def compile_module(command: list[str], module: Path) -> bool:
    result = subprocess.run([*command, "--module", module], capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{module.name} did not compile:\n{result.stderr[:1500]}", file=sys.stderr)
    return result.returncode == 0


def add_build(folder: Path, name: str, binaries: Path, machine: str, cases: list[Case], sizings: list[str]) -> bool:
    """Replaces the build of that name. Says whether every module compiled."""
    build = folder / "builds" / name
    shutil.rmtree(build, ignore_errors=True)
    subprocess.run([MODELS.parents[1] / "copy-runner.sh", binaries / "clinker-run", folder], check=True)
    build.mkdir(parents=True)
    (folder / "clinker-run").rename(build / "clinker-run")

    entries, commands = [], {}
    for case in cases:
        for sizing in sizings:
            module = f"{case.label if sizing == 'fixed' else case.name}.{sizing}.module"
            commands[build / module] = compile_command(binaries, case, sizing)
            entries.append({**asdict(case), "sizing": sizing, "module": module})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiled = list(pool.map(compile_module, commands.values(), commands))
    (build / "manifest.json").write_text(json.dumps({"machine": machine, "entries": entries}))
    print(f"{sum(compiled)} of {len(compiled)} modules are in {build}")
    return all(compiled)


def carry_opencl_peers(folder: Path) -> None:
    if CLBLAST.exists():
        shutil.copy(CLBLAST, folder / "lib")
    if not any(folder.glob("wheels/*.whl")):
        download = ["-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(folder / "wheels"), TINYGRAD]
        subprocess.run([sys.executable, *download], check=True)


def time_compiler(binaries: Path, cases: list[Case], sizings: list[str]) -> None:
    """Prints the best of three times for `clinker compile`, all targets and their check included."""
    for case in cases:
        for sizing in sizings:
            times = []
            for _ in range(3):
                with tempfile.TemporaryDirectory() as output:
                    start = time.perf_counter()
                    subprocess.run([*compile_command(binaries, case, sizing), "-o", output], check=True)
                    times.append(time.perf_counter() - start)
            verdict = "met" if min(times) < COMPILE_SECONDS else "MISSED"
            goal = f"  under {COMPILE_SECONDS} s: {verdict}" if case.name in POINTWISE else ""
            print(f"{case.label:22} {sizing:8} {min(times):.3f} s{goal}", flush=True)
