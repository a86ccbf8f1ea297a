"""A process that times one peer: it reads a request and writes an answer, a JSON line each.

    peers.py PEER {gpu,cpu}

Method: inputs already on the device, outputs written in row-major order, float32 arithmetic
with TF32 off, compilation excluded. `stream_us` is the median wall time per call over batches
of back-to-back calls ended by one wait; `call_us` waits after every call. On a GPU the PyTorch
peers replay a captured CUDA graph, their fastest way to launch. tinygrad runs on OpenCL under
TinyJit. `beam` and `autotune` are tinygrad and torch.compile with their searches turned on.
`copy` is no peer: it measures the device's bandwidth.
"""

import ctypes
import gc
import importlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import opencl
from loops import add_torch_loops, add_xla_loops
from networks import add_tinygrad_ops, add_torch_ops, export
from operators import tinygrad_ops, torch_ops, xla_ops
from registry import Array
from training import checked_loss, tinygrad_step, torch_step
from workloads import STATEFUL, WORKLOADS

LOOPS = [name for name, workload in WORKLOADS.items() if workload.group == "loops"]
CLBLAST_WORKLOADS = ("gemv", "sgemm")
SLOW_CALL_US = 200_000  # of a call this long, the better of two is taken


@dataclass(frozen=True)
class Prepared:
    launch: Callable[[], Any]
    wait: Callable[[Any], Any]  # takes what launch returned
    download: Callable[[Any], list[np.ndarray]]  # likewise
    device_bytes: int | None = None  # the most that its tensors take at once in a warm call


def as_tuple(value: object) -> tuple:
    return value if isinstance(value, tuple) else (value,)


def prepare_torch_training(step: Callable[[], Array], gpu: bool) -> Prepared:
    import torch

    if not gpu:
        loss = checked_loss(step).numpy()
        return Prepared(step, lambda _: None, lambda _: [loss])
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()  # a backward pass cannot be captured once it has run on the default stream
    with torch.cuda.stream(stream):
        loss = checked_loss(step).cpu().numpy()
        torch.cuda.reset_peak_memory_stats()  # leaves out the searches of the first calls
        step()
    torch.cuda.synchronize()
    peak = torch.cuda.max_memory_allocated()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    graph.keep_alive = step
    return Prepared(graph.replay, lambda _: torch.cuda.synchronize(), lambda _: [loss], peak)


def prepare_torch(body: Callable, arrays: list, gpu: bool, mode: str | None = None, half: bool = False) -> Prepared:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    ops = torch_ops()
    args = [torch.from_numpy(a).to("cuda" if gpu else "cpu") for a in arrays]
    if body.__name__ == STATEFUL:
        return prepare_torch_training(torch_step(args[0], args[1], mode), gpu)
    add_torch_ops(ops, torch.float16 if half else torch.float32, args[0].device)
    add_torch_loops(ops, mode)

    def run(*xs: Array) -> list[Array]:
        return [out.contiguous() for out in as_tuple(body(ops, *xs))]

    def download(outs: list[Array]) -> list[np.ndarray]:
        return [out.cpu().numpy() for out in outs]

    if mode:
        run(*args)  # makes a network's weights
        torch._dynamo.reset()
        if body.__name__ not in LOOPS:
            run = torch.compile(run, dynamic=False, fullgraph=True, mode=mode)
    for _ in range(3):
        run(*args)
    if not gpu:
        return Prepared(lambda: run(*args), lambda _: None, download)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outs = run(*args)
    graph.keep_alive = args
    return Prepared(graph.replay, lambda _: torch.cuda.synchronize(), lambda _: download(outs))


def prepare_xla(body: Callable, arrays: list, gpu: bool) -> Prepared:
    import jax
    import jax.numpy as jnp

    def swap_layout(x: np.ndarray) -> np.ndarray:
        """XLA's own layout for attention is (batch, sequence, head, feature)."""
        return np.ascontiguousarray(x.swapaxes(1, 2)) if body.__name__.endswith("attention_f16") else x

    jax.config.update("jax_enable_x64", arrays[0].dtype == np.float64)
    if arrays[0].dtype != np.float16:
        jax.config.update("jax_default_matmul_precision", "highest")
    else:
        jax.config.update("jax_default_matmul_precision", None)
    ops = xla_ops(gpu)
    add_xla_loops(ops)
    args = [jnp.asarray(swap_layout(a)) for a in arrays]
    run = jax.jit(lambda *xs: as_tuple(body(ops, *xs)))
    return Prepared(
        lambda: run(*args),
        lambda outs: outs[-1].block_until_ready(),
        lambda outs: [swap_layout(np.asarray(out)) for out in outs],
    )


def prepare_tinygrad(body: Callable, arrays: list, gpu: bool, half: bool = False) -> Prepared:
    from tinygrad import Device, Tensor, TinyJit

    device = Device["CL"]
    if gpu == device.device_name.startswith(("cpu", "pthread")):
        raise RuntimeError(f"tinygrad opened {device.device_name}: name the wanted driver with --icd")
    device.allocator.free_cache()
    ops = tinygrad_ops()
    add_tinygrad_ops(ops, "float16" if half else "float32")
    args = [Tensor(a).realize() for a in arrays]
    if body.__name__ == STATEFUL:
        step = tinygrad_step(*args)
        loss = checked_loss(step).numpy()
        return Prepared(step, lambda _: device.synchronize(), lambda _: [loss])

    @TinyJit
    def run(*xs: Array) -> list[Array]:
        outs = [out.contiguous() for out in as_tuple(body(ops, *xs))]
        Tensor.realize(*outs)
        return outs

    return Prepared(lambda: run(*args), lambda _: device.synchronize(), lambda outs: [out.numpy() for out in outs])


def prepare_onnxruntime(body: Callable, arrays: list, gpu: bool) -> Prepared:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        export(body, torch_ops(), arrays, path := Path(folder) / "network.onnx")
        session = onnxruntime.InferenceSession(path, options)
    feed = {given.name: array for given, array in zip(session.get_inputs(), arrays, strict=True)}
    return Prepared(lambda: session.run(None, feed), lambda _: None, lambda outs: outs)


def prepare_clblast(body: Callable, arrays: list, gpu: bool) -> Prepared:
    row_major, not_transposed = 101, 111
    size, real = ctypes.c_size_t, ctypes.c_float
    library, queue = ctypes.CDLL("libclblast.so.1"), opencl.Queue()
    first = arrays[2] if body.__name__ == "gemv" else np.zeros_like(arrays[0])
    a, b, result = map(queue.upload, (arrays[0], arrays[1], first))
    m, n = map(size, arrays[0].shape)
    start, unit = size(0), size(1)
    if body.__name__ == "gemv":
        routine = library.CLBlastSgemv
        arguments = [m, n, real(1.5), a, start, n, b, start, unit, real(0.5), result, start, unit]
    else:
        routine = library.CLBlastSgemm
        arguments = [not_transposed, n, n, n, real(1), a, start, n, b, start, n, real(0), result, start, n]

    def launch() -> None:
        status = routine(row_major, not_transposed, *arguments, ctypes.byref(queue.handle), None)
        opencl.check(status, routine.__name__)

    def download(_: None) -> list[np.ndarray]:
        queue.transfer("clEnqueueWriteBuffer", result, first)  # each call accumulates into it
        launch()
        return [queue.download(result, first)]

    return Prepared(launch, lambda _: queue.finish(), download)


@dataclass(frozen=True)
class Peer:
    kind: str  # "opencl" or "native"
    package: str
    prepare: Callable[..., Prepared]


PEERS = {
    "tinygrad": Peer("opencl", "tinygrad", prepare_tinygrad),
    "beam": Peer("opencl", "tinygrad", prepare_tinygrad),
    "clblast": Peer("opencl", "opencl", prepare_clblast),
    "eager": Peer("native", "torch", prepare_torch),
    "inductor": Peer("native", "torch", partial(prepare_torch, mode="default")),
    "autotune": Peer("native", "torch", partial(prepare_torch, mode="max-autotune-no-cudagraphs")),
    "xla": Peer("native", "jax", prepare_xla),
    "onnxruntime": Peer("native", "onnxruntime", prepare_onnxruntime),
}
SEARCHING_PEERS = ("beam", "autotune")


def can_run(peer: str, workload: str) -> bool:
    if WORKLOADS[workload].group == "decoding":
        return PEERS[peer].package == "torch"
    if precision := WORKLOADS[workload].precision:
        return peer not in ("clblast", "xla") and (peer != "onnxruntime" or precision == "f32")
    if peer == "onnxruntime" or (workload in LOOPS and PEERS[peer].kind == "opencl"):
        return False
    if WORKLOADS[workload].group == "order":
        return PEERS[peer].kind == "native"
    if peer == "clblast":
        return workload in CLBLAST_WORKLOADS
    return peer != "xla" or workload != STATEFUL


def median_us(launch: Callable, wait: Callable, calls: int, batches: int) -> float:
    times = []
    for _ in range(batches):
        start = time.perf_counter()
        for _ in range(calls):
            result = launch()
        wait(result)
        times.append((time.perf_counter() - start) / calls * 1e6)
    return round(statistics.median(times), 1)


def time_calls(launch: Callable, wait: Callable) -> dict[str, float]:
    wait(launch())
    if (once := median_us(launch, wait, 1, 1)) > SLOW_CALL_US:
        return dict.fromkeys(("stream_us", "call_us"), min(once, median_us(launch, wait, 1, 1)))
    wait(launch())
    calls = max(1, min(500, int(30_000 / median_us(launch, wait, 1, 1))))
    return {"stream_us": median_us(launch, wait, calls, 7), "call_us": median_us(launch, wait, 1, max(3, calls))}


def measure_copy(gpu: bool) -> dict:
    """Counts the bytes read and written by the fastest of a few plain copies, each larger than the caches."""
    floats, lanes = (1 << 27, 4) if gpu else (1 << 25, 16)
    source = f"""kernel void copy(global const float{lanes} *x, global float{lanes} *y) {{
                     y[get_global_id(0)] = x[get_global_id(0)];
                 }}"""
    queue = opencl.Queue()
    data = np.arange(floats, dtype=np.float32)
    kernel = queue.kernel(source, "copy", queue.upload(data), queue.upload(data))
    launches = [partial(queue.launch, kernel, floats // lanes, group) for group in (128, 256, 512)]
    best_us = min(time_calls(launch, lambda _: queue.finish())["stream_us"] for launch in launches)
    return {"device": queue.device_name(), "copy_gb_s": 2 * data.nbytes / best_us / 1e3}


def measure(peer: Peer, gpu: bool, request: dict) -> dict:
    """Without a place for the outputs, it only compiles, which fills the peer's cache on disk."""
    arrays = [np.load(path) for path in request["inputs"]]
    start = time.perf_counter()
    workload = WORKLOADS[request["workload"]]
    if workload.precision == "f16":
        halves = [array.astype(np.float16) if array.dtype == np.float32 else array for array in arrays]
        prepared = peer.prepare(workload.body, halves, gpu, half=True)
    else:
        prepared = peer.prepare(workload.body, arrays, gpu)
    prepared.wait(prepared.launch())
    if "outputs" not in request:
        return {}
    ready_s = round(time.perf_counter() - start, 2)
    times = time_calls(prepared.launch, prepared.wait)
    outputs = []
    for position, array in enumerate(prepared.download(prepared.launch())):
        outputs.append(f"{request['outputs']}{position}.npy")
        np.save(outputs[-1], array)
    return {**times, "ready_s": ready_s, "device_bytes": prepared.device_bytes, "outputs": outputs}


def reuse_freed_memory() -> None:
    """Stop glibc from unmapping large blocks, which would charge CPU peers page faults on each call."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for option, value in ((trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)):
        ctypes.CDLL(None).mallopt(option, value)


def release_device_memory() -> None:
    gc.collect()
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.empty_cache()


def main() -> None:
    name, machine = sys.argv[1:]
    gpu = machine == "gpu"
    reuse_freed_memory()
    os.environ.update(
        DEV="CL",
        BEAM="2" if name == "beam" else "0",
        JAX_PLATFORMS="cuda" if gpu else "cpu",
        XLA_PYTHON_CLIENT_PREALLOCATE="false",  # the other peers hold memory on the device too
    )
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a peer prints is no answer
    if name != "copy":
        importlib.import_module(PEERS[name].package)  # slow, so done while the inputs are made
    for line in sys.stdin:
        try:
            answer = measure_copy(gpu) if name == "copy" else measure(PEERS[name], gpu, json.loads(line))
        except Exception as error:  # a peer that cannot run a workload is a result, not a stop
            answer = {"failure": f"{type(error).__name__}: {error}"[:200]}
        release_device_memory()
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
