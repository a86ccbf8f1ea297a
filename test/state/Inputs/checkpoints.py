"""Opens a checkpoint of format version 1, spelled out here, and files that do not fit."""

import json
from pathlib import Path

from numpy.testing import assert_array_equal
from support import compile_model, read_checkpoint, refusal, run, write_checkpoint
from threefry import stream

Path("model.clk").write_text("""
var w: f32[2] = 0
var count: i64 = 0
graph next() -> (y, n, bits) { y = w; n = count; bits = random_bits([4]) }
""")
module = compile_model("model.clk", "--target", "cpu")
PATH = "state.safetensors"

VERSION_1 = (
    b'{"__metadata__":{"clinker.calls":"41","clinker.seed":"18446744073709551615","clinker.version":"1"},'
    b'"count":{"data_offsets":[0,8],"dtype":"I64","shape":[]},'
    b'"w":{"data_offsets":[8,16],"dtype":"F32","shape":[2]}}'
)
BODY = b"\x07\x00\x00\x00\x00\x00\x00\x00\x00\x00\xc0\x3f\x00\x00\x00\xc0"
write_checkpoint(PATH, VERSION_1, BODY)
results = run(module, "--state", PATH)
assert_array_equal(results["y"], [1.5, -2])
assert results["n"] == 7
assert_array_equal(results["bits"], stream(2**64 - 1, 41, 0, 4))
assert read_checkpoint(PATH)[1] == {"clinker.calls": "42", "clinker.seed": str(2**64 - 1), "clinker.version": "1"}


def without(key):
    return json.dumps({name: entry for name, entry in json.loads(VERSION_1).items() if name != key}).encode()


write_checkpoint(PATH, without("__metadata__"), BODY)  # as PyTorch saves it
results = run(module, "--state", PATH, "--seed", "9")
assert results["n"] == 7
assert_array_equal(results["bits"], stream(9, 0, 0, 4))

for message, header, body in [
    ("it has format version 2, and this runtime reads up to 1", VERSION_1.replace(b':"1"', b':"2"'), BODY),
    ("its metadata 'clinker.calls' is '-4', not a whole number", VERSION_1.replace(b'"41"', b'"-4"'), BODY),
    ("it has no tensor for the variable 'w'", without("w"), BODY),
    ("it has a tensor 'v', and the model has no such variable", VERSION_1.replace(b'"w"', b'"v"'), BODY),
    ("the variable 'w' is f32[2], but the file's is i32[2]", VERSION_1.replace(b"F32", b"I32"), BODY),
    ("the file is cut short", VERSION_1, BODY[:-1]),
]:
    write_checkpoint(PATH, header, body)
    before = Path(PATH).read_bytes()
    assert f"cannot load '{PATH}': {message}" in (text := refusal(module, "--state", PATH)), text
    assert Path(PATH).read_bytes() == before
