"""The workloads that the schedules were developed on. Importing this registers the wide benchmark's too."""

from collections.abc import Callable
from dataclasses import replace

import networks
import wide_images
import wide_layers
import wide_numerics
from decoding import gpt2_token
from registry import WORKLOADS, Array, Ops, Results, Spec, Workload, f16, f32, indices, positive, workload

__all__ = ["WORKLOADS", "wide_images", "wide_layers", "wide_numerics"]

# Fused chains: memory-bound, or bound by their transcendentals.


@workload("fusion", lambda m, n: [f32(m, n)] * 3 + [f32(1)] * 2, (8192, 8192), (2048, 4096))
def sigmoid_gate(ops: Ops, a: Array, b: Array, c: Array, p: Array, q: Array) -> Results:
    return ops.sigmoid(a * p) * ops.sigmoid(b * q) + c


@workload("fusion", lambda m, n: [f32(m, n), f32(n)], (16384, 4096), (2048, 4096))
def bias_gelu(ops: Ops, x: Array, b: Array) -> Results:
    return ops.gelu(x + b)


@workload("fusion", lambda i, j, k: [f32(i, j, 1), f32(1, 1, k), f32(i, 1, k)], (512, 500, 257), (64, 500, 257))
def broadcast3(ops: Ops, a: Array, b: Array, c: Array) -> Results:
    return ops.tanh(a * b + c)


@workload("fusion", lambda i, j, k: [f32(i, j, k), f32(i, j, 1), f32(1, 1, k)], (512, 500, 257), (64, 500, 257))
def broadcast_backward(ops: Ops, g: Array, a: Array, b: Array) -> Results:
    return ops.sum(g * b, (2,)), ops.sum(g * a, (0, 1))


@workload("fusion", lambda n: [f32(n, n)] * 2, (8192,), (3000,))
def transpose_add(ops: Ops, a: Array, b: Array) -> Results:
    return a + ops.permute(b, (1, 0))


@workload("fusion", lambda n, h, w: [("uint8", (n, h, w, 3)), f32(3), positive(3)], (512, 224, 224), (64, 224, 224))
def image_normalize(ops: Ops, x: Array, mean: Array, std: Array) -> Results:
    return ops.permute((ops.to_f32(x) / 255.0 - mean) / std, (0, 3, 1, 2))


@workload("fusion", lambda n: [positive(n)] * 3, (1 << 26,), (1 << 22,))
def black_scholes(ops: Ops, s: Array, k: Array, t: Array) -> Results:
    rate, vol = 0.02, 0.3
    d1 = (ops.log(s / k) + (rate + 0.5 * vol * vol) * t) / (vol * ops.sqrt(t))
    d2 = d1 - vol * ops.sqrt(t)
    n1, n2 = (0.5 + 0.5 * ops.erf(d * 0.7071067811865476) for d in (d1, d2))
    discounted = k * ops.exp(-rate * t)
    call = s * n1 - discounted * n2
    return call, call - s + discounted


@workload("fusion", lambda n: [f32(n)] * 3 + [positive(n)], (1 << 26,), (1 << 22,))
def adam_update(ops: Ops, w: Array, g: Array, m: Array, v: Array) -> Results:
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - 1e-3 * m / (ops.sqrt(v) + 1e-8), m, v


@workload("fusion", lambda m, n: [f32(m, n)], (65536, 1000), (8192, 1000))
def softmax_rows(ops: Ops, x: Array) -> Results:
    return ops.softmax(x)


@workload("fusion", lambda m, n: [f32(m, n)], (1 << 22, 10), (1 << 19, 10))
def softmax_narrow(ops: Ops, x: Array) -> Results:
    return ops.softmax(x)


@workload("fusion", lambda m, n: [f32(m, n)], (32, 1 << 20), (8, 1 << 20))
def softmax_wide(ops: Ops, x: Array) -> Results:
    return ops.softmax(x)


@workload("fusion", lambda m, n: [f32(m, n)] * 2 + [f32(n)] * 2, (65536, 768), (8192, 768))
def add_layernorm(ops: Ops, x: Array, r: Array, gain: Array, bias: Array) -> Results:
    return ops.layernorm(x + r, gain, bias)


@workload("fusion", lambda m, n: [f32(m, n), positive(m, n)], (4096, 32000), (256, 32000))
def cross_entropy(ops: Ops, logits: Array, labels: Array) -> Results:
    logp = ops.log_softmax(logits)
    return -ops.sum(labels * logp, (1,)), ops.exp(logp) - labels


@workload("fusion", lambda m, n: [f32(m, n)], (1 << 18, 256), (1 << 15, 256))
def standardize_columns(ops: Ops, x: Array) -> Results:
    centred = x - ops.sum(x, (0,)) / x.shape[0]
    return centred / ops.sqrt(ops.sum(centred * centred, (0,)) / x.shape[0] + 1e-5)


@workload("fusion", lambda n: [f32(n)] * 2, (1 << 26,), (1 << 23,))
def vector_norms(ops: Ops, x: Array, y: Array) -> Results:
    return ops.sum(x * y, (0,)), ops.sum(ops.abs(x), (0,)), ops.sqrt(ops.sum(y * y, (0,)))


# Contractions: compute-bound, or a matrix read once.


@workload("contraction", lambda q, n, d: [f32(q, 1, d), f32(1, n, d)], (512, 8192, 784), (64, 2048, 784))
def nearest_l1(ops: Ops, queries: Array, points: Array) -> Results:
    return ops.argmin(ops.sum(ops.abs(queries - points), (2,), keep=False), 1)


@workload("contraction", lambda m, n: [f32(m, n), f32(n, 1), f32(m, 1)], (16384, 8192), (4096, 4096))
def gemv(ops: Ops, a: Array, x: Array, y: Array) -> Results:
    return 1.5 * (a @ x) + 0.5 * y


@workload("contraction", lambda n: [f32(n, n)] * 2, (4096,), (1024,))
def sgemm(ops: Ops, a: Array, b: Array) -> Results:
    return a @ b


@workload("contraction", lambda m, k, n: [f16(m, k), f16(k, n), f16(n)], (8192, 1024, 4096), (512, 256, 1024))
def dense_gelu_f16(ops: Ops, x: Array, w: Array, b: Array) -> Results:
    return ops.gelu(x @ w + b)


@workload("contraction", lambda b, h, s: [f16(b, h, s, 64)] * 3, (8, 16, 2048), (1, 16, 512))
def attention_f16(ops: Ops, q: Array, k: Array, v: Array) -> Results:
    return ops.attention(q, k, v)


@workload(
    "contraction",
    lambda n, c, h, w, f: [f32(n, c, h, w), f32(f, c, 3, 3), f32(f, 1, 1)],
    (64, 64, 56, 56, 64),
    (4, 64, 56, 56, 64),
)
def conv3x3_relu(ops: Ops, x: Array, w: Array, b: Array) -> Results:
    return ops.relu(ops.conv3x3(x, w) + b)


# Small graphs: bound by the cost of a launch.


@workload("small", lambda n: [f32(n, n)] * 4 + [f32(1)] * 2, (12,), (12,))
def sin_cos_model(ops: Ops, a: Array, b: Array, c: Array, d: Array, p: Array, q: Array) -> Results:
    return -(ops.sin(a @ (b + p) + c) @ a) + ops.cos(a @ (d + q))


@workload("small", lambda n: [f32(n, 4), positive(n, 3), f32(4, 3), f32(1, 3)], (150,), (150,))
def logistic_step(ops: Ops, x: Array, y: Array, w: Array, b: Array) -> Results:
    error = (ops.softmax(x @ w + b) - y) / x.shape[0]
    return w - 0.1 * (ops.permute(x, (1, 0)) @ error), b - 0.1 * ops.sum(error, (0,))


@workload("small", lambda n: [f32(n, 64), f32(64, 64), f32(64, 64), f32(64, 10)], (1,), (1,))
def mlp_infer(ops: Ops, x: Array, w1: Array, w2: Array, w3: Array) -> Results:
    return ops.softmax(ops.relu(ops.relu(x @ w1) @ w2) @ w3)


@workload(
    "small",
    lambda n: [f32(n, 784), positive(n, 10), f32(784, 256), f32(1, 256), f32(256, 10), f32(1, 10)],
    (128,),
    (128,),
)
def mlp_train_step(ops: Ops, x: Array, y: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Results:
    h = ops.tanh((x @ w1) * 0.03 + b1)
    e2 = (ops.softmax(h @ w2 + b2) - y) / x.shape[0]
    e1 = (e2 @ ops.permute(w2, (1, 0))) * (1.0 - h * h)
    g1, g2 = ops.permute(x, (1, 0)) @ e1, ops.permute(h, (1, 0)) @ e2
    return w1 - 0.003 * g1, b1 - 0.1 * ops.sum(e1, (0,)), w2 - 0.1 * g2, b2 - 0.1 * ops.sum(e2, (0,))


# Training: Clinker derives the backward pass.

WEIGHT_SHAPES = (16, 1, 3, 3), (32, 16, 3, 3), (128, 32 * 7 * 7), (10, 128)
HAND_DERIVED = {"mlp_train_step_grad": "mlp_train_step"}
STATEFUL = "classifier_adam_step"

WORKLOADS["mlp_train_step_grad"] = replace(WORKLOADS["mlp_train_step"], group="training")


@workload("training", lambda n: [f32(n, 1, 28, 28), indices(10, n)], (128,), (128,))
def classifier_adam_step(ops: Ops, x: Array, label: Array) -> Results:
    """The loss of examples/fashion_mnist. training.py has its operators, and the rest of the step."""
    weights, biases = ops.parameters[:4], ops.parameters[4:]
    for layer in range(2):
        x = ops.pool(ops.conv3x3(x, weights[layer], biases[layer]).relu())
    hidden = ops.linear(x.flatten(1), weights[2], biases[2]).relu()
    return ops.cross_entropy(ops.linear(hidden, weights[3], biases[3]), label)


# Loops. loops.py has their operators.

HEAT_STEPS = 20


@workload("loops", lambda paths, steps: [positive(paths), positive(steps)], (10**6, 1000), (10**5, 100))
def asian_option(ops: Ops, spot: Array, volatility: Array) -> Results:
    steps = volatility.shape[0]

    def step(state: Array, noise: Callable, drift: Array, spread: Array) -> Array:
        growth = state[0] + drift + spread * noise(state[0])
        return growth, state[1] + ops.exp(growth)

    spread = 0.2 * volatility / steps**0.5
    _, total = ops.repeat(step, (spot * 0, spot * 0), steps, 0.05 / steps - spread * spread / 2, spread)
    return (spot * ops.relu(total / steps - 1)).mean()


@workload("loops", lambda m, n: [f32(m, n)], (8192, 8192), (2048, 4096))
def heat_steps(ops: Ops, u: Array) -> Results:
    def step(y: Array, _: Callable) -> Array:
        return ops.with_interior(y, (y[:-2, 1:-1] + y[2:, 1:-1] + y[1:-1, :-2] + y[1:-1, 2:]) * 0.25)

    return ops.repeat(step, u, HEAT_STEPS)


# The sweep: M rows of length N, lying along either axis. cases.py varies N at a constant M * N.

SWEEP_SIZES = (1 << 13, 1 << 13), (1 << 11, 1 << 12)


@workload("sweep", lambda m, n: [f32(m, n)], *SWEEP_SIZES)
def softmax_last_axis(ops: Ops, x: Array) -> Results:
    return ops.softmax(x)


@workload("sweep", lambda m, n: [f32(n, m)], *SWEEP_SIZES)
def softmax_first_axis(ops: Ops, x: Array) -> Results:
    return ops.permute(ops.softmax(ops.permute(x, (1, 0))), (1, 0))


@workload("sweep", lambda m, n: [f32(m, n)], *SWEEP_SIZES)
def sum_last_axis(ops: Ops, x: Array) -> Results:
    return ops.sum(x, (1,))


@workload("sweep", lambda m, n: [f32(n, m)], *SWEEP_SIZES)
def sum_first_axis(ops: Ops, x: Array) -> Results:
    return ops.sum(x, (0,))


# Order. Each gives values and their positions.


@workload("order", lambda m, n: [f32(m, n)], (16384, 1024), (1024, 1024))
def sort_rows(ops: Ops, x: Array) -> Results:
    return ops.sort(x)


def top5(ops: Ops, x: Array) -> Results:
    return ops.topk(x, 5)


def top50(ops: Ops, x: Array) -> Results:
    return ops.topk(x, 50)


WORKLOADS["sort_long_row"] = replace(WORKLOADS["sort_rows"], gpu=(1, 1 << 24), cpu=(1, 1 << 21), model="sort_rows")
for top in (top5, top50):
    one_row = replace(WORKLOADS["sort_rows"], gpu=(1, 50257), cpu=(1, 50257), body=top, model=top.__name__)
    WORKLOADS[f"{top.__name__}_one_row"] = one_row
    WORKLOADS[f"{top.__name__}_rows"] = replace(one_row, gpu=(1024, 50257), cpu=(64, 50257))


def add_network(network: Callable, inputs: Callable[..., list[Spec]], gpu: tuple = (), cpu: tuple = ()) -> None:
    """At batch 1 and 32, in each precision. The other sizes follow the batch."""
    for precision in ("f32", "f16"):
        for batch in (1, 32):
            name = f"{network.__name__}_{precision}_{batch}"
            WORKLOADS[name] = Workload(
                f"networks_{precision}", inputs, (batch, *gpu), (batch, *cpu), network, precision
            )


add_network(networks.resnet18, lambda b: [f32(b, 3, 224, 224)])
add_network(networks.minilm, lambda b, l: [("tokens", (b, l)), ("ones", (b, l))], (128,), (128,))  # noqa: E741
add_network(networks.distilgpt2, lambda b, l: [("tokens", (b, l))], (128,), (32,))  # noqa: E741

for dtype in ("f32", "f16"):
    WORKLOADS[f"gpt2_token_{dtype}"] = Workload(
        "decoding", lambda n: [("tokens", (n,))], (512,), (512,), gpt2_token, dtype, f"gpt2_token_{dtype}"
    )
