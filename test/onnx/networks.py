"""Compares real networks with ONNX Runtime, each compiled once and run at several sizes.

A model that is not yet in the folder is fetched by examples/fetch_model.py.
"""

import argparse
import os
import pathlib
import subprocess
import sys
import tempfile
import time

import numpy as np
import onnxruntime

FETCH = pathlib.Path(__file__).parents[2] / "examples/fetch_model.py"
TOLERANCES = {"f32": 1e-3, "f16": 2e-2}  # of the largest magnitude in the output
random = np.random.default_rng(0)


def images(batch):
    return {"image": random.standard_normal((batch, 3, 224, 224), np.float32)}


def tokens(batch, length):
    return {"input_ids": random.integers(1000, 30000, (batch, length))}


def padded_sentences(batch, length):
    mask = np.arange(length) < random.integers(1, length + 1, (batch, 1))
    return tokens(batch, length) | {"attention_mask": mask.astype(np.int64), "token_type_ids": 0 * mask}


NETWORKS = {
    "resnet18": (images, [(1,), (3,), (8,)]),
    "minilm": (padded_sentences, [(1, 1), (1, 7), (3, 50), (8, 128)]),
    "distilgpt2": (tokens, [(1, 1), (1, 19), (3, 64)]),
}


def compile_model(model, module, options):
    command = [options.clinker, "compile", model, "--module", module, "--precision", options.precision]
    start = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status != 0:
        sys.exit(1)
    print(
        f"{model.stem}: {model.stat().st_size / 1e6:.0f} MB, compiled in {time.monotonic() - start:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of processor time) and {usage.ru_maxrss * 1024 / 1e6:.0f} MB"
    )


def worst_error(session, module, inputs, options):
    given, results = module.with_name("in.npz"), module.with_name("out.npz")
    np.savez(given, **inputs)
    target = ["--target", options.target] if options.target else []
    subprocess.run([f"{options.clinker}-run", "run", module, "--input", given, "-o", results, *target], check=True)
    actual, errors = np.load(results), []
    for output, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        assert actual[output.name].shape == expected.shape
        errors.append(np.abs(actual[output.name] - expected).max() / np.abs(expected).max())
    return np.max(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path, help="where the .onnx files are kept")
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--clinker", default="build/bin/clinker")
    parser.add_argument("--precision", choices=TOLERANCES, default="f32")
    parser.add_argument("--target", help="generic, nvidia or cpu; by default the device's own")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    agrees = True
    for name in options.only:
        make_inputs, sizes = NETWORKS[name]
        model = options.folder / f"{name}.onnx"
        if not model.exists():
            subprocess.run([sys.executable, FETCH, name, options.folder], check=True)
        with tempfile.TemporaryDirectory() as scratch:
            module = pathlib.Path(scratch, "model.module")
            compile_model(model, module, options)
            session = onnxruntime.InferenceSession(model)
            for size in sizes:
                error = worst_error(session, module, make_inputs(*size), options)
                agrees &= bool(error <= TOLERANCES[options.precision])
                print(f"  {' x '.join(map(str, size))}: differs by {error:.1e} of the output's scale", flush=True)
    return int(not agrees)


if __name__ == "__main__":
    sys.exit(main())
