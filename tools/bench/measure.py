"""Checks and times what prepare.py left in a folder, and the peers beside it.

Cases go through in batches. First all that is slow but not timed runs in parallel: making inputs
and references, checking Clinker's results, which also builds its programs, and the peers'
compiling and searching. Then each contestant has the device to itself.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from cases import Case, Variant
from peers import SEARCHING_PEERS, can_run, release_device_memory
from prepare import cache_folder
from reference import Reference
from report import Report
from training import CHECKED_STEP
from worker import Worker
from workloads import STATEFUL

BATCH = 60  # cases whose inputs and references exist at once: up to 12 GB of each
SCRATCH_BYTES = 32 << 30  # a batch's inputs, and the outputs being checked
SEARCH_TIMEOUT_FACTOR = 5
CACHING_PEERS = {"inductor": 2, "autotune": 2, "tinygrad": 2, "beam": 1}  # and the cores that a process takes
CORES = len(os.sched_getaffinity(0))

Modules = dict[Variant, Path]


@dataclass(frozen=True)
class Settings:
    folder: Path
    machine: str
    peers: list[str]
    icd: str
    timeout: float
    profile: bool


def child_environment(settings: Settings, scratch: Path) -> dict[str, str]:
    """Shows every contestant one OpenCL driver, through the loader that the folder carries."""
    vendors, site, lib = scratch / "vendors", scratch / "site", settings.folder / "lib"
    vendors.mkdir()
    (vendors / "only.icd").write_text(settings.icd + "\n")
    if {"tinygrad", "beam"} & set(settings.peers):
        for wheel in settings.folder.glob("wheels/*.whl"):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(site)
    environment = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"}
    for name, first in (("LD_LIBRARY_PATH", lib), ("PYTHONPATH", site)):
        environment[name] = os.pathsep.join(filter(None, [str(first), environment.get(name)]))
    return environment | {
        "OCL_ICD_VENDORS": str(vendors),
        "OPENCL_PATH": str(lib / "libOpenCL.so.1"),
        "CL_PATH": str(lib / "libOpenCL.so.1"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache_folder("inductor")),
    }


class Bench:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.settings, self.scratch = settings, scratch
        self.environment = child_environment(settings, scratch)
        self.unfinished: dict[tuple[str, Case], dict] = {}

    @contextmanager
    def worker(self, peer: str) -> Iterator[Worker]:
        environment = dict(self.environment)
        sleef = Path(sys.prefix) / "lib/libsleef.so"
        if peer in ("inductor", "autotune") and sleef.exists():
            environment["LD_PRELOAD"] = str(sleef)  # without it, conda-forge's build does not vectorize
        worker = Worker(peer, self.settings.machine, environment)
        try:
            yield worker
        finally:
            worker.stop()

    def runner(self, verb: str, module: Path, variant: Variant, reference: Reference, *options: str) -> str:
        if not module.exists():
            raise RuntimeError("it did not compile")
        command = [str(module.with_name("clinker-run")), verb, str(module), "--target", variant.target, *options]
        command += reference.input_options()
        try:
            result = subprocess.run(
                command, env=self.environment, capture_output=True, text=True, timeout=self.settings.timeout
            )
        except subprocess.TimeoutExpired as error:
            raise RuntimeError(f"no answer in {error.timeout:g} s") from None
        if result.returncode != 0:
            raise RuntimeError(f"exit status {result.returncode}: {result.stderr.strip()[:600]}")
        return result.stdout

    def check_clinker(self, module: Path, variant: Variant, reference: Reference) -> dict:
        output = reference.folder / f"{variant.label.replace('/', '-')}.npz"
        steps = ["--steps", str(CHECKED_STEP)] if reference.case.name == STATEFUL else []
        try:
            self.runner("run", module, variant, reference, "-o", str(output), *steps)
            with np.load(output) as arrays:
                return reference.judge(list(arrays.values()))
        except (RuntimeError, ValueError) as error:
            return {"failure": str(error)}
        finally:
            output.unlink(missing_ok=True)

    def time_clinker(self, module: Path, variant: Variant, reference: Reference) -> dict:
        options = ["--json", "--profile"] if self.settings.profile else ["--json"]
        try:
            return json.loads(self.runner("bench", module, variant, reference, *options))
        except (RuntimeError, ValueError) as error:
            return {"failure": str(error)}

    def timeout_of(self, peer: str) -> float:
        return self.settings.timeout * (SEARCH_TIMEOUT_FACTOR if peer in SEARCHING_PEERS else 1)

    def time_peer(self, peer: str, worker: Worker, reference: Reference) -> dict:
        request = {**peer_request(reference), "outputs": str(reference.folder / peer)}
        answer = self.unfinished.get((peer, reference.case)) or worker.ask(request, self.timeout_of(peer))
        if outputs := answer.pop("outputs", None):
            answer |= reference.judge([np.load(path, mmap_mode="c") for path in outputs])
            for path in outputs:
                Path(path).unlink()
        return answer

    def precompile(self, peer: str, references: list[Reference]) -> None:
        """Fills the peer's cache on disk, from as many processes as there are cores for."""
        waiting = [reference for reference in references if can_run(peer, reference.case.name)]

        def compile_some(_: int) -> None:
            with self.worker(peer) as worker, suppress(IndexError):
                while reference := waiting.pop():
                    answer = worker.ask(peer_request(reference), self.timeout_of(peer))
                    if answer.get("failure", "").startswith("no answer"):
                        self.unfinished[peer, reference.case] = answer

        count = min(len(waiting), CORES // CACHING_PEERS[peer])
        if count >= 2:
            with ThreadPoolExecutor(count) as pool:
                list(pool.map(compile_some, range(count)))

    def prepare_batch(self, batch: dict[Case, Modules]) -> list[tuple[Reference, dict[Variant, dict]]]:
        def prepare(case: Case) -> tuple[Reference, dict[Variant, dict]]:
            reference = Reference(case, self.scratch / case.label, self.settings.machine)
            modules = batch[case].items()
            return reference, {variant: self.check_clinker(module, variant, reference) for variant, module in modules}

        with ThreadPoolExecutor(CORES) as pool:
            prepared = list(pool.map(prepare, batch))
        release_device_memory()
        for peer in CACHING_PEERS.keys() & self.settings.peers:
            self.precompile(peer, [reference for reference, _ in prepared])
        for choice in cache_folder("inductor").rglob("*.best_config"):
            choice.unlink()  # timed on a shared device: the peer chooses again when it is alone
        return prepared

    def measure_batch(self, batch: dict[Case, Modules], workers: dict[str, Worker], report: Report) -> None:
        for reference, checks in self.prepare_batch(batch):
            case = reference.case
            peers = {
                peer: self.time_peer(peer, worker, reference)
                for peer, worker in workers.items()
                if can_run(peer, case.name)
            }
            clinker = []
            for variant, check in checks.items():
                times = {} if "failure" in check else self.time_clinker(batch[case][variant], variant, reference)
                clinker.append({**check, **times, **asdict(variant)})
            report.add(case, reference.bytes_moved, peers, clinker)
            shutil.rmtree(reference.folder)


def peer_request(reference: Reference) -> dict:
    return {"workload": reference.case.name, "inputs": list(map(str, reference.inputs.values()))}


def measure(settings: Settings, cases: dict[Case, Modules], report: Report) -> None:
    in_memory = "/dev/shm" if shutil.disk_usage("/dev/shm").free > SCRATCH_BYTES else None
    with ExitStack() as stack:
        bench = Bench(settings, Path(stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory))))
        with bench.worker("copy") as worker:
            device = worker.ask({}, settings.timeout)
        if "failure" in device:
            raise SystemExit(f"error: no OpenCL device through {settings.icd} (see --icd): {device['failure']}")
        report.start(device["device"], device["copy_gb_s"])
        workers = {peer: stack.enter_context(bench.worker(peer)) for peer in settings.peers}
        items = list(cases.items())
        for first in range(0, len(items), BATCH):
            bench.measure_batch(dict(items[first : first + BATCH]), workers, report)
