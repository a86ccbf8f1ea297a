"""The peers' side of classifier_adam_step, whose weights and Adam's moments last from call to call.

Each function gives a training step, which returns its loss. Every contestant starts from the same
weights, and is judged by the loss of step CHECKED_STEP, which depends on the updates before it.
"""

import math
from collections.abc import Callable

import numpy as np
from registry import Array, Ops
from workloads import WEIGHT_SHAPES, classifier_adam_step

CHECKED_STEP = 3


def initial_parameters() -> list[np.ndarray]:
    """The weights and then the biases, as models/classifier_adam_step.clk has them."""
    weights = []
    for shape in WEIGHT_SHAPES:
        k = np.arange(math.prod(shape))
        scattered = ((k * k * 31 + k * 17) % 1000003 % 1021) / 510 - 1
        weights.append(scattered.reshape(shape) / math.sqrt(math.prod(shape[1:])))
    return [array.astype(np.float32) for array in (*weights, *(np.zeros(shape[0]) for shape in WEIGHT_SHAPES))]


def torch_step(x: Array, label: Array, mode: str | None = None) -> Callable[[], Array]:
    """With a mode, torch.compile makes the forward and backward passes. Adam is PyTorch's fused kernel."""
    import torch
    import torch.nn.functional as nn

    parameters = [torch.from_numpy(array).to(x).requires_grad_() for array in initial_parameters()]
    optimizer = torch.optim.Adam(parameters, fused=True, capturable=x.is_cuda)
    ops = Ops(
        conv3x3=lambda x, w, b: nn.conv2d(x, w, b, padding=1),
        pool=lambda x: nn.max_pool2d(x, 2),
        linear=nn.linear,
        cross_entropy=nn.cross_entropy,
        parameters=parameters,
    )
    classes = label.long()

    def forward() -> Array:
        return classifier_adam_step(ops, x, classes)

    if mode:
        torch._dynamo.reset()
        forward = torch.compile(forward, dynamic=False, fullgraph=True, mode=mode)

    def step() -> Array:
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def tinygrad_step(x: Array, label: Array) -> Callable[[], Array]:
    from tinygrad import Tensor, TinyJit, nn

    parameters = [Tensor(array).realize() for array in initial_parameters()]
    optimizer = nn.optim.Adam(parameters)
    ops = Ops(
        conv3x3=lambda x, w, b: x.conv2d(w, b, padding=1),
        pool=Tensor.max_pool2d,
        linear=lambda x, w, b: x.linear(w.T, b),
        cross_entropy=Tensor.sparse_categorical_crossentropy,
        parameters=parameters,
    )

    @TinyJit
    def step() -> Array:
        with Tensor.train():
            optimizer.zero_grad()
            loss = classifier_adam_step(ops, x, label).backward()
            return loss.realize(*optimizer.schedule_step())

    return step


def checked_loss(step: Callable[[], Array]) -> Array:
    """Makes a new step's first calls."""
    return [step() for _ in range(CHECKED_STEP)][-1]
