"""What a workload is, and the table of them all.

A workload is written once against `ops`, one of the adapters in operators.py. Clinker's version is models/NAME.clk:
its inputs are named as the function's parameters are, and its sizes as the parameters of `inputs` are, in capitals.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

Spec = tuple[str, tuple[int, ...]]  # dtype, shape
Ops = SimpleNamespace
Array = Any  # a tensor of whichever peer runs the workload
Results = Array | tuple[Array, ...]


@dataclass(frozen=True)
class Workload:
    group: str
    inputs: Callable[..., list[Spec]]
    gpu: tuple[int, ...]
    cpu: tuple[int, ...]
    body: Callable
    precision: str | None = None  # of a network, which Clinker imports from ONNX unless it has a model
    model: str | None = None  # the name of its .clk file, by default its own
    long_sums: bool = False  # it is held to the tolerance of products
    rounds: bool = False  # its integers are rounded floats, so a few may fall on the other side

    @property
    def input_names(self) -> list[str]:
        return list(inspect.signature(self.body).parameters)[1:]

    @property
    def size_names(self) -> list[str]:
        return [name.upper() for name in inspect.signature(self.inputs).parameters]


WORKLOADS: dict[str, Workload] = {}


def workload(group: str, inputs: Callable[..., list[Spec]], gpu: tuple, cpu: tuple) -> Callable:
    def register(body: Callable) -> Callable:
        WORKLOADS[body.__name__] = Workload(group, inputs, gpu, cpu, body)
        return body

    return register


def wide(inputs: Callable[..., list[Spec]], gpu: tuple, cpu: tuple, small: tuple, **traits: Any) -> Callable:
    """Registers NAME at a machine's large sizes, and NAME_small."""

    def register(body: Callable) -> Callable:
        large = WORKLOADS[body.__name__] = Workload("wide", inputs, gpu, cpu, body, model=body.__name__, **traits)
        WORKLOADS[f"{body.__name__}_small"] = replace(large, group="wide_small", gpu=small, cpu=small)
        return body

    return register


def f64(*shape: int) -> Spec:
    return "float64", shape


def f32(*shape: int) -> Spec:
    return "float32", shape


def f16(*shape: int) -> Spec:
    return "float16", shape


def positive(*shape: int) -> Spec:
    """float32, uniform in [0.5, 1.5); every other float input is standard normal."""
    return "positive", shape


def u8(*shape: int) -> Spec:
    return "uint8", shape


def indices(bound: int, *shape: int) -> Spec:
    """int32, uniform in [0, bound)."""
    return f"below {bound}", shape
