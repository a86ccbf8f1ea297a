"""The peers' side of the workloads with loops.

`ops.repeat(step, state, count, *columns)` calls `step(state, noise, *items)` for each row of the columns; `noise(like)`
draws normal numbers. XLA compiles the whole loop. PyTorch compiles the step, and a CUDA graph holds all its calls.
"""

import math
from collections.abc import Callable

from registry import Array, Ops


def monte_carlo_tolerance(paths: int) -> float:
    """Five standard deviations of the error between two simulations."""
    return 5.5 / math.sqrt(paths)


def add_torch_loops(ops: Ops, mode: str | None = None) -> None:
    import torch

    compiled: dict[object, Callable] = {}

    def repeat(step: Callable, state: Array, count: int, *columns: Array) -> Array:
        if mode:
            step = compiled.setdefault(step.__code__, torch.compile(step, dynamic=False, fullgraph=True, mode=mode))
        for i in range(count):
            state = step(state, torch.randn_like, *(column[i] for column in columns))
        return state

    def with_interior(x: Array, interior: Array) -> Array:
        y = x.clone()
        y[1:-1, 1:-1] = interior
        return y

    ops.repeat, ops.with_interior = repeat, with_interior


def add_xla_loops(ops: Ops) -> None:
    import jax

    def repeat(step: Callable, state: Array, count: int, *columns: Array) -> Array:
        def body(i: Array, state: Array) -> Array:
            key = jax.random.fold_in(jax.random.key(0), i)
            return step(state, lambda like: jax.random.normal(key, like.shape), *(column[i] for column in columns))

        return jax.lax.fori_loop(0, count, body, state)

    ops.repeat, ops.with_interior = repeat, lambda x, interior: x.at[1:-1, 1:-1].set(interior)
