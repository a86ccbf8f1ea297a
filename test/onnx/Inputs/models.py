"""`models.py FILE` writes each model that FILE has in ONNX's text form, after a line `--- NAME`, as NAME.onnx.

An input named in a line `weights: a b` becomes random weights. Lines `run: N=2 M=3` compare the model, compiled once,
and what `clinker import` makes of it with ONNX Runtime at those sizes.
"""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

random = np.random.default_rng(0)


def random_value(declared, sizes):
    """Normal floats; integers from 1 to 3, which suit as indices and lengths."""
    kind = declared.type.tensor_type
    shape = [sizes[size.dim_param] if size.dim_param else size.dim_value for size in kind.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    return np.asarray(random.standard_normal(shape) if dtype.kind == "f" else random.integers(1, 4, shape), dtype)


def write_model(path, text, weights=()):
    header = "" if text.lstrip().startswith("<") else '<ir_version: 9, opset_import: ["" : 19]>'
    model = onnx.parser.parse_model(header + text)
    for declared in [each for each in model.graph.input if each.name in weights]:
        model.graph.initializer.append(onnx.numpy_helper.from_array(random_value(declared, {}) / 2, declared.name))
        model.graph.input.remove(declared)
    onnx.save(model, path)
    return model


def compare(name, model, runs):
    subprocess.run(["clinker", "import", f"{name}.onnx", "-o", "imported"], check=True)
    session = onnxruntime.InferenceSession(f"{name}.onnx")
    for source in (f"{name}.onnx", f"imported/{name}.clk"):
        subprocess.run(["clinker", "compile", source, "--target", "cpu", "--module", "module"], check=True)
        for run in runs:
            sizes = {size: int(value) for size, value in re.findall(r"(\w+)=(\d+)", run)}
            inputs = {each.name: random_value(each, sizes) for each in model.graph.input}
            np.savez("in.npz", **inputs)
            subprocess.run(["clinker-run", "run", "module", "--input", "in.npz", "-o", "out.npz"], check=True)
            for output, expected in zip(model.graph.output, session.run(None, inputs), strict=True):
                message = f"{source}, {output.name}, {run}"
                actual = np.load("out.npz")[output.name]
                np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, err_msg=message, strict=True)


def main():
    parts = re.split(r"^--- (\S+)\n", Path(sys.argv[1]).read_text(), flags=re.M)
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        weights = " ".join(re.findall(r"^weights:(.*)", text, re.M)).split()
        model = write_model(f"{name}.onnx", re.sub(r"^(weights|run):.*", "", text, flags=re.M), weights)
        if runs := re.findall(r"^run:(.*)", text, re.M):
            compare(name, model, runs)


if __name__ == "__main__":
    main()
