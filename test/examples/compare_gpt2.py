#!/usr/bin/env python3
"""Builds examples/gpt2 with the real distilgpt2, and holds its greedy tokens against the transformers library's.

It needs PyTorch and transformers, and downloads 350 MB. The argument is Clinker's build folder, by default build/.
"""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
MODEL = "distilbert/distilgpt2"
PROMPTS = {
    "The quickest way to learn a language is": 300,
    "def fibonacci(n):\n\tif n <= 1:\n        return": 40,
    "She'd said it wasn't 3.14159, but they're   sure it's $1,000,000!": 40,
    "Café naïve, 東京は日本の首都です 🙂 and then": 40,
    "It ended.<|endoftext|>In the morning": 40,
}

build = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "build").resolve()
folder = snapshot_download(MODEL, allow_patterns=["model.safetensors", "merges.txt"])
application = build / "gpt2"
options = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", f"-DClinker_DIR={build}", f"-DGPT2_FOLDER={folder}"]
subprocess.run(["cmake", "-S", ROOT / "examples/gpt2", "-B", application, *options], check=True)
subprocess.run(["cmake", "--build", application], check=True)

tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL)
differing = 0
for prompt, count in PROMPTS.items():
    given, end = tokenizer(prompt, return_tensors="pt"), tokenizer.eos_token_id
    expected = model.generate(**given, max_new_tokens=count, do_sample=False, pad_token_id=end)[0].tolist()
    if expected[-1] == end:
        expected.pop()
    printed = subprocess.check_output([application / "gpt2", "-i", "-k", "1", "-n", str(count), prompt])
    same = [int(word) for word in printed.split()] == expected
    print(f"{'same' if same else 'DIFFERENT'}: {len(expected)} tokens from {prompt!r}")
    differing += not same
sys.exit(differing)
