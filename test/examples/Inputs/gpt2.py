"""Writes a tiny GPT-2 in the files of the real one, or holds the application's tokens against NumPy's."""

import json
import math
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

WIDTH, HEADS, LAYERS, CONTEXT = 48, 12, 6, 40
MERGES = ["h e", "Ġ t", "Ġt he", "Ã ©", "a a"]  # tokens 256 to 260
END_OF_TEXT = 256 + len(MERGES)
# "a" is token 64, " " 220, a line feed 198, and "'" 6.
PROMPT = "the the'ré  aaa\n<|endoftext|>"
PROMPT_TOKENS = [83, 256, 258, 6, 81, 259, 220, 220, 260, 64, 198, END_OF_TEXT]


def make_weights():
    random = np.random.default_rng(1)
    matrices = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    shapes = {f"h.{i}.{name}": (WIDTH * m, WIDTH * n) for i in range(LAYERS) for name, (m, n) in matrices.items()}
    shapes |= dict.fromkeys(["ln_f", *(f"h.{i}.ln_{n}" for i in range(LAYERS) for n in (1, 2))], (WIDTH,))
    weights = {"wte.weight": random.normal(0, 0.3, (END_OF_TEXT + 1, WIDTH))}
    weights["wte.weight"][END_OF_TEXT] = 0  # never among the likeliest
    weights["wpe.weight"] = random.normal(0, 1, (CONTEXT, WIDTH))
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, shape[0] ** -0.5, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[-1])
    return {name: array.astype("<f4") for name, array in weights.items()}


def write(folder):
    header, body = {}, b""
    for name, array in make_weights().items():
        offsets = [len(body), len(body) + array.nbytes]
        header[f"transformer.{name}"] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
        body += array.tobytes()
    text = json.dumps(header).encode()
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + body)
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES, ""]), "utf-8")


def all_logits(tokens):
    """For the whole text at once, with no cache."""
    w = {name: array.astype(np.float64) for name, array in make_weights().items()}

    def norm(x, name):
        centred = x - x.mean(1, keepdims=True)
        return centred / np.sqrt(x.var(1, keepdims=True) + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]

    def dense(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["wte.weight"][tokens] + w["wpe.weight"][: len(tokens)]
    for layer in (f"h.{i}." for i in range(LAYERS)):
        q, k, v = dense(norm(x, layer + "ln_1"), layer + "attn.c_attn").T.reshape(3, HEADS, -1, len(tokens)).mT
        shares = np.tril(np.exp(q @ k.mT / math.sqrt(WIDTH / HEADS)))
        x = x + dense(np.hstack(shares / shares.sum(2, keepdims=True) @ v), layer + "attn.c_proj")
        y = dense(norm(x, layer + "ln_2"), layer + "mlp.c_fc")
        x = x + dense(y / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3))), layer + "mlp.c_proj")
    return norm(x, "ln_f") @ w["wte.weight"].T


def ranks_of_continuation(application, *options):
    """How many tokens were likelier than each that the application adds."""
    command = [application, "-i", "-n", str(CONTEXT - len(PROMPT_TOKENS)), *options, PROMPT]
    tokens = [int(word) for word in subprocess.check_output(command).split()]
    assert tokens[: len(PROMPT_TOKENS)] == PROMPT_TOKENS and len(tokens) == CONTEXT, tokens
    logits = all_logits(tokens)
    assert len(set(tokens[len(PROMPT_TOKENS) :])) > 5, tokens
    return [int((logits[i - 1] > logits[i - 1, tokens[i]]).sum()) for i in range(len(PROMPT_TOKENS), CONTEXT)]


def check(application):
    assert set(ranks_of_continuation(application, "-k", "1")) == {0}
    assert set(ranks_of_continuation(application, "-t", "1e-6")) == {0}
    drawn = [ranks_of_continuation(application, "-k", "3", "-t", "5", "-s", seed) for seed in "112"]
    assert set(drawn[0]) == {0, 1, 2} and drawn[0] == drawn[1] != drawn[2], drawn


{"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
