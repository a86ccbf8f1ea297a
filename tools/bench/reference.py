"""A case's inputs, and the float64 results that every contestant's are held against."""

import threading
from pathlib import Path

import numpy as np
import torch
from cases import Case
from loops import add_torch_loops, monte_carlo_tolerance
from networks import add_torch_ops
from operators import torch_ops
from peers import as_tuple
from registry import Spec
from training import checked_loss, torch_step
from workloads import HEAT_STEPS, STATEFUL

# Bounds on |result - reference| / (|reference| + the reference's root mean square), for each element.
FUSED_F32_TOLERANCE = 2e-5
PRODUCT_F32_TOLERANCE = 1e-4  # long sums and chains of products; TF32 operands give about 1e-3
F64_TOLERANCE = 1e-12
ROUNDED_SHARE = 1e-3  # of integers that come from floats, this many may be one off
F16_TOLERANCE = 5e-3  # a few roundings of 2^-11 each
NETWORK_F16_TOLERANCE = 2e-2  # those of every weight and of each layer

INTEGER_INPUTS = {
    "uint8": (0, 256, torch.uint8),
    "int8": (-128, 128, torch.int8),
    "bits": (0, 2, torch.uint8),
    "bool": (0, 8, torch.bool),
    "grid": (-20, 21, torch.float32),  # whose products are exact, so that no rounding settles an argmin
}

ONE_AT_A_TIME = threading.Lock()  # float64 intermediates take gigabytes


def make_input(spec: Spec, generator: torch.Generator) -> torch.Tensor:
    dtype, shape = spec
    options = {"generator": generator, "device": generator.device}
    if dtype in INTEGER_INPUTS:
        low, high, stored = INTEGER_INPUTS[dtype]
        return torch.randint(low, high, shape, dtype=torch.int16, **options).to(stored)
    if dtype.startswith("below"):
        return torch.randint(0, int(dtype.split()[1]), shape, dtype=torch.int32, **options)
    if dtype == "tokens":
        return torch.randint(0, 30000, shape, **options)
    if dtype == "ones":
        return torch.ones(shape, dtype=torch.int64, device=generator.device)
    if dtype == "positive":
        return torch.rand(shape, **options) + 0.5
    return torch.randn(shape, **options).to(getattr(torch, dtype))


def worst_error(result: torch.Tensor, reference: torch.Tensor, rounds: bool) -> float:
    if result.shape != reference.shape:
        return float("inf")
    if not reference.is_floating_point():
        differences = (result.long() - reference.long()).abs()
        worst = differences.max().item()
        excused = rounds and worst == 1 and differences.sum() <= ROUNDED_SHARE * differences.numel()
        return 0.0 if excused else float(worst)
    error = (result.double() - reference).abs() / (reference.abs() + reference.double().square().mean().sqrt())
    return error.nan_to_num(nan=float("inf"), posinf=float("inf")).max().item()


class Reference:
    """Writes the inputs into a new folder, and keeps the results on the GPU where there is one."""

    def __init__(self, case: Case, folder: Path, machine: str) -> None:
        self.case, self.folder = case, folder
        self.device = "cuda" if machine == "gpu" else "cpu"
        generator = torch.Generator(self.device).manual_seed(0)
        inputs = [make_input(spec, generator) for spec in case.specs]
        folder.mkdir()
        self.inputs = {name: folder / f"{name}.npy" for name in case.workload.input_names}
        for path, tensor in zip(self.inputs.values(), inputs, strict=True):
            np.save(path, tensor.cpu().numpy())
        with ONE_AT_A_TIME:
            self.results = self.evaluate([x.double() if x.is_floating_point() else x for x in inputs])

        width = {torch.float16: 2, torch.float64: 8}.get(inputs[0].dtype, 4)
        result_bytes = sum(y.numel() * width if y.is_floating_point() else y.nbytes for y in self.results)
        self.bytes_moved = sum(tensor.nbytes for tensor in inputs) + result_bytes
        fused = case.workload.group in ("fusion", "sweep", "wide", "wide_small") and not case.workload.long_sums
        single = FUSED_F32_TOLERANCE if fused else PRODUCT_F32_TOLERANCE
        self.tolerance = {2: F16_TOLERANCE, 4: single, 8: F64_TOLERANCE}[width]
        if case.workload.precision == "f16":
            self.tolerance = NETWORK_F16_TOLERANCE
        if case.workload.group == "order":
            self.tolerance = 0
        if case.name == "asian_option":
            self.tolerance = monte_carlo_tolerance(case.sizes[0])
        if case.name == "heat_steps":
            self.bytes_moved *= HEAT_STEPS

    def input_options(self) -> list[str]:
        return [f"--input={name}={path}" for name, path in self.inputs.items()]

    def evaluate(self, inputs: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        if self.case.name == "nearest_l1":
            self.distances = torch.cdist(inputs[0][:, 0], inputs[1][0], p=1)
            return (self.distances.amin(1),)
        if self.case.name == STATEFUL:
            return (checked_loss(torch_step(*inputs)),)
        ops = torch_ops()
        ops.to_f32 = torch.Tensor.double
        ops.cast = lambda x, dtype: x if dtype.startswith("float") else x.to(getattr(torch, dtype))
        ops.topk = lambda x, k: tuple(part[:, :k] for part in x.sort(descending=True, stable=True))
        add_torch_ops(ops, torch.float64, self.device)
        add_torch_loops(ops)
        return as_tuple(self.case.workload.body(ops, *inputs))

    def distances_at(self, indices: torch.Tensor) -> torch.Tensor:
        """An argmin is judged by the distance that it picks, as rounding may settle a near tie either way."""
        columns = torch.arange(self.distances.shape[1], device=self.device)
        return (self.distances * (columns == indices[:, None])).sum(1)

    def judge(self, arrays: list[np.ndarray]) -> dict:
        results = [torch.from_numpy(array).to(self.device) for array in arrays]
        if self.case.name == "nearest_l1":
            results = [self.distances_at(results[0])]
        with ONE_AT_A_TIME:
            pairs = zip(results, self.results, strict=True)
            error = max(worst_error(*pair, self.case.workload.rounds) for pair in pairs)
        return {"error": min(error, 1e30), "right": error <= self.tolerance}
