"""A case's inputs, and the float64 results that every contestant's are held against."""

import threading
from pathlib import Path

import numpy as np
import torch
from cases import Case
from loops import add_torch_loops, monte_carlo_tolerance
from networks import add_torch_ops
from peers import as_tuple, torch_ops
from training import checked_loss, torch_step
from workloads import HEAT_STEPS, STATEFUL, Spec

# Bounds on |result - reference| / (|reference| + the reference's root mean square), for each element.
FUSED_F32_TOLERANCE = 2e-5
PRODUCT_F32_TOLERANCE = 1e-4  # long sums and chains of products; TF32 operands give about 1e-3
F16_TOLERANCE = 5e-3  # a few roundings of 2^-11 each
NETWORK_F16_TOLERANCE = 2e-2  # those of every weight and of each layer

ONE_AT_A_TIME = threading.Lock()  # float64 intermediates take gigabytes


def make_input(spec: Spec, generator: torch.Generator) -> torch.Tensor:
    dtype, shape = spec
    options = {"generator": generator, "device": generator.device}
    if dtype == "uint8":
        return torch.randint(0, 256, shape, dtype=torch.uint8, **options)
    if dtype == "classes":
        return torch.randint(0, 10, shape, dtype=torch.int32, **options)
    if dtype == "tokens":
        return torch.randint(0, 30000, shape, **options)
    if dtype == "ones":
        return torch.ones(shape, dtype=torch.int64, device=generator.device)
    if dtype == "positive":
        return torch.rand(shape, **options) + 0.5
    return torch.randn(shape, **options).to(getattr(torch, dtype))


def worst_error(result: torch.Tensor, reference: torch.Tensor) -> float:
    if result.shape != reference.shape:
        return float("inf")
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
            self.results = self.evaluate([x if x.dtype == torch.int64 else x.double() for x in inputs])

        half = inputs[0].dtype == torch.float16
        result_bytes = sum(result.numel() for result in self.results) * (2 if half else 4)
        self.bytes_moved = sum(tensor.nbytes for tensor in inputs) + result_bytes
        fused = case.workload.group in ("fusion", "sweep")
        self.tolerance = F16_TOLERANCE if half else FUSED_F32_TOLERANCE if fused else PRODUCT_F32_TOLERANCE
        if case.workload.precision == "f16":
            self.tolerance = NETWORK_F16_TOLERANCE
        if case.workload.group == "order":
            self.tolerance = 0
        if case.name == "asian_option":
            self.tolerance = monte_carlo_tolerance(case.sizes[0])
        if case.name == "heat_steps":
            self.bytes_moved *= HEAT_STEPS

    def evaluate(self, inputs: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        if self.case.name == "nearest_l1":
            self.distances = torch.cdist(inputs[0][:, 0], inputs[1][0], p=1)
            return (self.distances.amin(1),)
        if self.case.name == STATEFUL:
            return (checked_loss(torch_step(*inputs)),)
        ops = torch_ops()
        ops.to_f32 = torch.Tensor.double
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
            error = max(worst_error(*pair) for pair in zip(results, self.results, strict=True))
        return {"error": min(error, 1e30), "right": error <= self.tolerance}
