"""Runs the node cases of the onnx package through `clinker run`, from where pip installed them.

A case is right, refused (an error and exit status 1) or wrong. The exit status is 1 if any is
wrong, or if fewer than --least are right.
"""

import argparse
import collections
import concurrent.futures
import os
import pathlib
import re
import subprocess
import sys
import tempfile

import numpy as np
import onnx
from onnx import numpy_helper

CASES = pathlib.Path(onnx.__file__).parent / "backend/test/data/node"
# Their expected outputs hold the draws of NumPy's generator.
RECORDED_DRAWS = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")


def exact_inverse_dft(x, axis=1):
    """Where the result is 0, the recorded one has a rounding error that is above the suite's tolerance."""
    y = np.fft.ifft(x.astype(np.float64) @ [1, 1j], axis=int(axis))
    return np.stack([y.real, y.imag], -1).astype(np.float32)


def saturated_product(a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point):
    """The recorded result wraps around, where the operator's definition says to saturate."""
    product = (a.astype(int) - a_zero_point) @ (b.astype(int) - b_zero_point)
    y = np.rint(product * (a_scale.astype(float) * b_scale / y_scale)) + y_zero_point
    return np.clip(y, -128, 127).astype(np.int8)


# Cases whose recorded output is not what ONNX defines. They are held against these, and counted apart.
CORRECTIONS = {"test_dft_inverse": exact_inverse_dft, "test_qlinearmatmul_[23]D_int8": saturated_product}


def read_tensors(folder, kind, declared):
    """The tensors of a case by name. NumPy's files hold bf16 as f32."""
    tensors = {}
    for number, value in enumerate(declared):
        path = folder / "test_data_set_0" / f"{kind}_{number}.pb"
        if value.type.HasField("tensor_type") and path.exists():
            array = numpy_helper.to_array(onnx.load_tensor(path))
            is_bf16 = value.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16
            tensors[value.name] = array.astype(np.float32) if is_bf16 else array
    return tensors


def difference(actual, expected):
    """How the two differ, by the suite's own tolerance, or None."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape} in place of {expected.dtype}{expected.shape}"
    if expected.dtype.kind == "f":
        same = np.isclose(actual.astype(np.float64), expected, rtol=1e-3, atol=1e-7, equal_nan=True)
    else:
        same = actual == expected
    if same.all():
        return None
    return f"{np.sum(~same)} differ, as {actual[~same][:3]} from {expected[~same][:3]}"


def run_case(folder, options):
    """Gives the verdict and its reason."""
    graph = onnx.load(folder / "model.onnx").graph
    inputs = read_tensors(folder, "input", graph.input)
    with tempfile.TemporaryDirectory() as scratch:
        given, results = f"{scratch}/in.npz", f"{scratch}/out.npz"
        np.savez(given, **inputs)
        command = [options.clinker, "run", folder / "model.onnx", "--input", given, "-o", results]
        if options.target:
            command += ["--target", options.target]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        if done.returncode != 0:
            is_refusal = done.returncode == 1 and not re.search("stopped|fault in", done.stderr)
            reason = " ".join(done.stderr.replace(f"{folder}/", "").split())
            return "refused" if is_refusal else "wrong", reason[:300]
        if RECORDED_DRAWS.match(folder.name):
            return "random", ""
        actual, outputs = np.load(results), read_tensors(folder, "output", graph.output)
        corrections = [correct for pattern, correct in CORRECTIONS.items() if re.match(pattern, folder.name)]
        if corrections:
            outputs = {"y": corrections[0](**inputs)}
        for name, expected in outputs.items():
            if reason := difference(actual[name], expected):
                return "wrong", f"{name}: {reason}"
    return "corrected" if corrections else "right", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clinker", default="build/bin/clinker")
    parser.add_argument("--target", help="generic, nvidia or cpu; by default the device's own")
    parser.add_argument("-k", default="", help="only the cases whose name matches")
    parser.add_argument("--every", type=int, default=1, help="only every Nth of those")
    parser.add_argument("--least", type=int, default=0, help="how many must be right")
    parser.add_argument("-j", type=int, default=os.cpu_count(), help="cases at a time")
    options = parser.parse_args()
    folders = [path for path in sorted(CASES.iterdir()) if re.search(options.k, path.name)]
    folders = folders[:: options.every]
    counts = collections.Counter(right=0, wrong=0)
    with concurrent.futures.ThreadPoolExecutor(options.j) as pool:
        outcomes = pool.map(lambda folder: run_case(folder, options), folders)
        for folder, (verdict, reason) in zip(folders, outcomes, strict=True):
            counts[verdict] += 1
            print(verdict, folder.name, reason, flush=True)
    print(f"Of {len(folders)}:", ", ".join(f"{n} {verdict}" for verdict, n in counts.items()))
    return int(counts["wrong"] > 0 or counts["right"] < options.least)


if __name__ == "__main__":
    sys.exit(main())
