"""The speeds that Clinker is meant to reach with no tuning step. The GPU's are set on the H200."""

from dataclasses import dataclass

from cases import select_workloads

POINTWISE = (
    *("sigmoid_gate", "bias_gelu", "broadcast3", "transpose_add"),
    *("image_normalize", "black_scholes", "adam_update"),
)
ONE_LAUNCH = ("sin_cos_model", "logistic_step", "mlp_infer")
SETS = {
    "pointwise": list(POINTWISE),
    "one_launch": list(ONE_LAUNCH),
    "first_21": select_workloads(["fusion", "contraction"]),
    "first_25": select_workloads(["fusion", "contraction", "small"]),
    **{
        group: select_workloads([group])
        for group in ("fusion", "contraction", "small", "sweep", "networks_f32", "networks_f16", "wide", "wide_small")
    },
}

COMPILE_SECONDS = 0.3  # for each pointwise workload


@dataclass(frozen=True)
class Goal:
    """A bound on a measure of some workloads.

    A measure is a speed relative to the "floor", to the best "opencl" or "native" peer, or to Clinker's
    "own" on its best target at the workload's own fixed sizes, or to the same step derived by "hand". Or it
    is PyTorch's peak device "memory" over Clinker's, or the number of "launches", which is bounded from above.
    """

    machine: str
    workloads: str  # names of workloads and of SETS
    measure: str
    bound: float
    mean: bool = False  # bounds the geometric mean, and not each workload
    target: str | None = None  # the machine's best by default
    sizing: str = "fixed"
    offset: int = 0

    @property
    def names(self) -> list[str]:
        return [name for word in self.workloads.split() for name in SETS.get(word, [word])]


GOALS = [
    Goal("gpu", "pointwise", "launches", 1),
    Goal("gpu", "sigmoid_gate bias_gelu transpose_add image_normalize black_scholes adam_update", "floor", 0.92),
    Goal("gpu", "broadcast3", "floor", 0.8),
    Goal("gpu", "pointwise", "opencl", 2, mean=True),
    Goal("gpu", "pointwise", "native", 1, mean=True),
    Goal("gpu", "pointwise", "own", 1 / 1.1, sizing="runtime"),
    Goal("gpu", "pointwise", "own", 1 / 1.1, target="generic"),
    Goal("cpu", "pointwise", "launches", 1),
    Goal("cpu", "pointwise", "native", 1, mean=True),
    Goal("gpu", "softmax_rows softmax_narrow add_layernorm vector_norms", "floor", 0.92),
    Goal("gpu", "broadcast_backward cross_entropy", "floor", 0.85),
    Goal("gpu", "softmax_wide standardize_columns", "floor", 0.6),
    Goal("gpu", "fusion", "opencl", 2.5, mean=True),
    Goal("gpu", "fusion", "native", 1.05, mean=True),
    Goal("gpu", "fusion", "native", 0.9),
    Goal("cpu", "fusion", "native", 1.2, mean=True),
    Goal("gpu", "sweep", "floor", 0.5),
    Goal("gpu", "sweep", "floor", 0.5, sizing="runtime"),
    Goal("gpu", "nearest_l1", "native", 4),
    Goal("gpu", "gemv", "floor", 0.92),
    Goal("gpu", "sgemm", "native", 1.3),
    Goal("gpu", "sgemm", "native", 0.8, target="generic"),
    Goal("gpu", "conv3x3_relu", "native", 1.25),
    Goal("gpu", "dense_gelu_f16 attention_f16", "native", 0.75),
    Goal("gpu", "contraction", "opencl", 1.8),
    Goal("gpu", "one_launch", "launches", 1),
    Goal("gpu", "one_launch", "native", 1.5, mean=True),
    Goal("gpu", "mlp_train_step", "launches", 5),
    Goal("gpu", "mlp_train_step", "native", 1.3),
    Goal("gpu", "mlp_train_step_grad", "hand", 1),
    Goal("gpu", "classifier_adam_step", "opencl", 3),
    Goal("gpu", "classifier_adam_step", "native", 1),
    Goal("gpu", "classifier_adam_step", "memory", 1),
    Goal("gpu", "top5_rows top5_one_row top50_rows top50_one_row sort_rows", "native", 1),
    Goal("gpu", "sort_long_row", "native", 0.5),
    Goal("gpu", "gpt2_token_f32 gpt2_token_f16", "native", 1),
    Goal("gpu", "asian_option", "launches", 2),
    Goal("gpu", "asian_option", "native", 3),
    Goal("gpu", "heat_steps", "floor", 0.85),
    Goal("cpu", "contraction", "native", 1, mean=True),
    Goal("cpu", "sgemm", "native", 0.9),
    Goal("gpu", "networks_f32 networks_f16", "opencl", 3),
    Goal("gpu", "networks_f32 networks_f16", "native", 0.8),
    Goal("cpu", "networks_f32", "native", 0.8),
    Goal("gpu", "wide", "opencl", 2.5, mean=True),
    Goal("gpu", "wide", "native", 1.1, mean=True),
    Goal("gpu", "wide", "opencl", 1),
    Goal("gpu", "wide", "native", 0.6),
    Goal("cpu", "wide", "opencl", 5, mean=True),
    Goal("cpu", "wide", "native", 1, mean=True),
    Goal("gpu", "first_25", "native", 1.2, mean=True),
    Goal("gpu", "first_21", "opencl", 2.8, mean=True),
    *(
        Goal(machine, "contraction small", "own", 0.7, sizing=sizing, offset=offset)
        for machine in ("gpu", "cpu")
        for sizing, offset in (("fixed", 1), ("fixed", -1), ("runtime", 0))
    ),
]
