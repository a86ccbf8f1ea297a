"""What a user of Python would write in place of `clinker run softmax_rows.clk`.

softmax_script.py {numpy,cpu,cuda} INPUT OUTPUT
"""

import sys

import numpy as np


def load(path: str, name: str) -> np.ndarray:
    if path.endswith(".safetensors"):
        from safetensors.numpy import load_file

        return load_file(path)[name]
    return np.load(path)[name] if path.endswith(".npz") else np.load(path)


def save(path: str, **arrays: np.ndarray) -> None:
    if path.endswith(".safetensors"):
        from safetensors.numpy import save_file

        save_file(arrays, path)
    elif path.endswith(".npz"):
        np.savez(path, allow_pickle=False, **arrays)
    else:
        np.save(path, next(iter(arrays.values())))


def softmax(x: np.ndarray, how: str) -> np.ndarray:
    if how != "numpy":
        import torch

        return torch.from_numpy(x).to(how).softmax(-1).cpu().numpy()
    x -= x.max(-1, keepdims=True)
    np.exp(x, out=x)
    x /= x.sum(-1, keepdims=True)
    return x


if __name__ == "__main__":
    save(sys.argv[3], y=softmax(load(sys.argv[2], "x"), sys.argv[1]))
