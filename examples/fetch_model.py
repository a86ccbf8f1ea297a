"""Fetches a pretrained network from Hugging Face as FOLDER/NAME.onnx, with its labels or vocabulary.

One that is not published as ONNX is exported with PyTorch. docs/onnx.md lists the packages that each needs.
"""

import argparse
import shutil
from pathlib import Path
from typing import Any


def export(module: Any, example: Any, path: Path, name: str, axes: dict[int, str]) -> None:
    import torch

    names = {"input_names": [name], "output_names": ["logits"], "dynamic_axes": {name: axes, "logits": axes}}
    torch.onnx.export(module.eval(), (example,), path, dynamo=False, opset_version=17, **names)


def resnet18(path: Path) -> None:
    import timm
    import torch

    labels = timm.data.ImageNetInfo().label_descriptions()
    path.with_name("labels.txt").write_text("".join(f"{label}\n" for label in labels))
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    export(model, torch.zeros(2, 3, 224, 224), path, "image", {0: "batch"})


def minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "vocab.txt"), path.with_name("vocab.txt"))
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def distilgpt2(path: Path) -> None:
    import torch
    from transformers.models.gpt2 import modeling_gpt2

    # The eager attention masks by itself, and the library's second mask cannot be traced.
    modeling_gpt2.create_causal_mask = lambda **_: None
    model = modeling_gpt2.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")
    forward = model.forward
    model.forward = lambda input_ids: forward(input_ids, use_cache=False).logits
    export(model, torch.zeros(2, 9, dtype=torch.int64), path, "input_ids", {0: "batch", 1: "length"})


def main() -> None:
    fetchers = {fetch.__name__: fetch for fetch in (resnet18, minilm, distilgpt2)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=fetchers)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    fetchers[options.name](options.folder / f"{options.name}.onnx")


if __name__ == "__main__":
    main()
