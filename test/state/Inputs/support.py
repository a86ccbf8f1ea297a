"""What the tests of state share: running a model, and .safetensors files read and written by hand."""

import json
import struct
import subprocess
from pathlib import Path

import numpy as np

DTYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8", "I32": "<i4", "I64": "<i8"}


def compile_model(source, *options):
    module = Path(source).stem + ".module"
    subprocess.run(["clinker", "compile", source, "--module", module, *options], check=True)
    return module


def run(module, *options):
    subprocess.run(["clinker-run", "run", module, "-o", "results.npz", *options], check=True)
    with np.load("results.npz") as results:
        return dict(results)


def refusal(module, *options):
    result = subprocess.run(["clinker-run", "run", module, *options], capture_output=True, text=True)
    assert result.returncode == 1, result
    return result.stderr


def read_checkpoint(path):
    """Its tensors, and its metadata."""
    data = Path(path).read_bytes()
    (length,) = struct.unpack("<Q", data[:8])
    header, body = json.loads(data[8 : 8 + length]), data[8 + length :]
    metadata = header.pop("__metadata__")
    return {
        name: np.frombuffer(body[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in header.items()
    }, metadata


def write_checkpoint(path, header, body):
    Path(path).write_bytes(struct.pack("<Q", len(header)) + header + body)
