"""Passes tensor files, as users save them, through a module whose graph `same` returns its input."""

import io
import json
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np

MODULE = sys.argv[1]
VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5


def run(given, *options, output="out.npy"):
    command = ["clinker-run", "run", MODULE, "--graph", "same", "--input", given, "-o", output, *options]
    return subprocess.run(command, capture_output=True, text=True)


def expect(given, wanted, *options):
    result = run(given, *options)
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.load("out.npy"), wanted, strict=True)


def refuse(given, message, *options):
    before = Path("out.npy").read_bytes()
    result = run(given, *options)
    assert result.returncode == 1 and message in result.stderr, (given, result)
    assert Path("out.npy").read_bytes() == before


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def saved(data, name="x.npy"):
    Path(name).write_bytes(data if isinstance(data, bytes) else npy_bytes(data))
    return name


def safetensors(header, data):
    text = json.dumps(header).encode()
    return saved(struct.pack("<Q", len(text)) + text + data, "x.safetensors")


def test_npy_variants():
    for version in [(1, 0), (2, 0), (3, 0)]:
        expect(saved(npy_bytes(VALUES, version)), VALUES)
    expect(saved(np.asfortranarray(VALUES.astype(">f4"))), VALUES)
    expect(saved(VALUES[:0]), VALUES[:0])


def test_npz_variants():
    np.savez_compressed("x.npz", x=VALUES, notes=np.array(["not a tensor"]))
    expect("x.npz", VALUES)
    np.savez("x.npz", VALUES)
    expect("x=x.npz", VALUES)
    refuse("x.npz", "--input NAME=x.npz")
    limit, zipfile.ZIP64_LIMIT = zipfile.ZIP64_LIMIT, 8
    np.savez("x.npz", first=VALUES + 1, x=VALUES)
    zipfile.ZIP64_LIMIT = limit
    assert b"PK\6\6" in Path("x.npz").read_bytes()
    expect("x.npz", VALUES)
    assert run("x.npz", output="out.npz").returncode == 0
    np.testing.assert_array_equal(np.load("out.npz")["y"], VALUES, strict=True)
    assert Path("out.npz").read_bytes().index(VALUES.tobytes()) % 64 == 0
    expect("x=out.npz", VALUES)


def test_large_files():
    """Their copies are shared among threads, and written in parts."""
    values = np.arange(3 * 1001 * 1001, dtype=np.float32).reshape(3, 1001, 1001)
    np.savez("x.npz", x=values)
    expect("x.npz", values)


def test_safetensors():
    description = {"dtype": "F32", "shape": [2, 3, 4], "data_offsets": [1, 97]}
    expect(safetensors({"__metadata__": {}, "x": description}, b"\0" + VALUES.tobytes()), VALUES)
    assert run("x.safetensors", "-D", "T=bf16", output="out.safetensors").returncode == 0
    data = Path("out.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    assert json.loads(data[8 : 8 + length]) == {"y": {"dtype": "BF16", "shape": [2, 3, 4], "data_offsets": [0, 48]}}
    assert data[8 + length :] == (VALUES.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    expect("x=out.safetensors", VALUES)
    refuse(safetensors({"x": description}, b"\0" * 50), "cut short")
    refuse(safetensors({"x": description | {"shape": [5]}}, b"\0" * 97), "do not fit")
    refuse(safetensors([], b""), "header is corrupt")


def test_the_dtype_chooses_the_entry():
    expect(saved(VALUES.astype(np.float16)), VALUES.astype(np.float16))
    expect(saved(VALUES.astype(np.float64) / 3), (VALUES.astype(np.float64) / 3).astype(np.float32))
    expect(saved(VALUES.astype(np.int64)), VALUES.astype(np.int32))
    refuse(saved(VALUES.astype(np.int64) << 40), "at element 0 does not fit i32")
    refuse(saved(VALUES.astype(np.float64) * 1e300), "does not fit f32")
    refuse(saved(VALUES.astype(np.float64) / 2), "-2.5 at element 0 does not fit i32", "-D", "T=i32")
    refuse(saved(VALUES), "has dtype f32, but must be f16", "-D", "T=f16")
    refuse(saved(VALUES.astype(np.complex64)), "NumPy dtype '<c8'")


def test_damaged_files():
    np.savez("whole.npz", x=VALUES)
    archive = Path("whole.npz").read_bytes()
    for name, whole in [("x.npy", npy_bytes(VALUES)), ("x.npz", archive)]:
        for length in range(0, len(whole), 9):
            refuse(saved(whole[:length], name), f"cannot read '{name}'")
    refuse(saved(archive.replace(VALUES.tobytes(), bytes(96)), "x.npz"), "corrupt")
    refuse("x=missing.npy", "No such file")


for test in [value for name, value in globals().items() if name.startswith("test_")]:
    test()
