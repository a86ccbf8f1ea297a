"""What is timed: a case is a workload at some sizes, and a variant is one way Clinker runs it."""

import math
from dataclasses import dataclass

from registry import Spec, Workload
from workloads import WORKLOADS

BEST_TARGET = {"gpu": "nvidia", "cpu": "cpu"}
GROUPS = list(dict.fromkeys(workload.group for workload in WORKLOADS.values()))
DEFAULT_GROUPS = ["fusion", "contraction", "small", "training"]

# Powers of two and primes in turn, close together where one schedule gives way to the next.
SWEEP_LENGTHS = (
    *(2, 3, 7, 16, 31, 64, 127, 256, 509, 1024, 2053, 4096, 8191, 16384, 32771, 65536),
    *(131071, 262144, 1048573, 1 << 22, 8388593, 1 << 24),
)


@dataclass(frozen=True)
class Case:
    name: str
    sizes: tuple[int, ...]
    offset: int = 0  # how much each size differs from the workload's own

    @property
    def workload(self) -> Workload:
        return WORKLOADS[self.name]

    @property
    def specs(self) -> list[Spec]:
        return self.workload.inputs(*self.sizes)

    @property
    def label(self) -> str:
        if self.workload.group == "sweep":
            return f"{self.name}-{self.sizes[1]}"
        return f"{self.name}{self.offset:+}" if self.offset else self.name


@dataclass(frozen=True)
class Variant:
    build: str
    target: str
    sizing: str  # "fixed" by -D, or left to "runtime"

    @property
    def label(self) -> str:
        return f"{self.build}/{self.target}/{self.sizing}"


def select_workloads(words: list[str]) -> list[str]:
    """The workloads that a list of workload and group names stands for."""
    known = {*WORKLOADS, *GROUPS}
    if unknown := set(words) - known:
        raise SystemExit(f"error: no workload or group {', '.join(unknown)}; there are: {' '.join(sorted(known))}")
    return [name for name, workload in WORKLOADS.items() if name in words or workload.group in words]


def cases_of(name: str, machine: str, offsets: list[int]) -> list[Case]:
    workload = WORKLOADS[name]
    sizes = workload.gpu if machine == "gpu" else workload.cpu
    if workload.group == "sweep":
        elements = math.prod(sizes)
        return [Case(name, (elements // length, length)) for length in SWEEP_LENGTHS if length <= elements]
    return [Case(name, tuple(max(1, size + offset) for size in sizes), offset) for offset in offsets]
