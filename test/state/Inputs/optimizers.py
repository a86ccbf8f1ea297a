"""Holds 20 steps of each optimizer against PyTorch's, which optimizers.json keeps.

With --record, in a Python that has PyTorch, this writes that file anew.
"""

import json
import sys
from pathlib import Path

from numpy.testing import assert_allclose
from support import compile_model, read_checkpoint, run

RECORD = Path(__file__).with_suffix(".json")
STEPS = 20
START, TARGET = [0.5, -1.5, 2.0, 0.01], [1.0, 0.25, 2.0, 3.0]
CASES = {  # Clinker's function and its options, and PyTorch's class and any other options
    "sgd": ("sgd", {}, "SGD", {}),
    "sgd_decay": ("sgd", {"lr": 0.02, "weight_decay": 0.1}, "SGD", {}),
    "momentum": ("momentum", {}, "SGD", {"momentum": 0.9}),
    "nesterov": ("sgd", {"lr": 0.005, "momentum": 0.8, "nesterov": True}, "SGD", {}),
    "adagrad": ("adagrad", {}, "Adagrad", {}),
    "adagrad_primed": ("adagrad", {"lr": 0.1, "initial_accumulator_value": 0.5, "weight_decay": 0.1}, "Adagrad", {}),
    "adadelta": ("adadelta", {}, "Adadelta", {}),
    "rmsprop": ("rmsprop", {}, "RMSprop", {}),
    "rmsprop_centered": ("rmsprop", {"lr": 0.002, "momentum": 0.5, "centered": True}, "RMSprop", {}),
    "adam": ("adam", {}, "Adam", {}),
    "adam_decay": ("adam", {"lr": 0.05, "betas": [0.8, 0.9], "eps": 0.01, "weight_decay": 0.1}, "Adam", {}),
    "adamw": ("adamw", {"lr": 0.05}, "AdamW", {}),
}


def record():
    import torch

    lines = []
    for name, (_, options, kind, more) in CASES.items():
        w = torch.tensor(START, dtype=torch.float64, requires_grad=True)
        optimizer = getattr(torch.optim, kind)([w], **options, **more)
        for _ in range(STEPS):
            optimizer.zero_grad()
            (w * w - torch.tensor(TARGET)).square().sum().backward()
            optimizer.step()
        lines.append(f' "{name}": {w.tolist()}')
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def check(dtype, tolerance):
    """Each case has a list of two variables, which hold the two halves of PyTorch's one."""
    variables, updates = [], []
    for name, (function, options, _, _) in CASES.items():
        variables.append(f"var w_{name} = split(asarray({START}, {dtype}), 2)")
        arguments = "".join(f", {key}={json.dumps(value)}" for key, value in options.items())
        updates.append(f"{function}(w_{name}, slopes(w_{name}){arguments})")
    slopes = f"fn slopes(ws) {{ return [4 * w * (w * w - t) for w, t in zip(ws, {[TARGET[:2], TARGET[2:]]})] }}"
    Path("model.clk").write_text("\n".join([*variables, slopes, "graph step() -> () {", *updates, "}"]))
    run(compile_model("model.clk", "--target", "cpu"), "--steps", str(STEPS), "--state", f"{dtype}.safetensors")
    trained, _ = read_checkpoint(f"{dtype}.safetensors")
    expected = json.loads(RECORD.read_text())
    for name in CASES:
        assert_allclose([*trained[f"w_{name}.0"], *trained[f"w_{name}.1"]], expected[name], tolerance, err_msg=name)
    assert trained["w_adam.0.adam.step"] == STEPS


if sys.argv[1:] == ["--record"]:
    record()
else:
    check("f64", 1e-12)
    check("f32", 3e-6)  # about a rounding for each step
