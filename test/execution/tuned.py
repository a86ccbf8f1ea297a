"""A tuning file that takes one of each kernel's candidates at random, since any of them must be right."""

import random
import re
from collections import defaultdict

from harness import compile_check

CANDIDATE = re.compile(rb"^(\w+) \|  \| (\w+) \| (.*?) \| (.*?)  #", re.MULTILINE)


def compile_tuned(check, folder, *options):
    """As compile_check."""
    offered = defaultdict(list)
    candidates = compile_check(check, folder, *options, command=("tune", "--candidates")).read_bytes()
    for target, key, sizes, choices in CANDIDATE.findall(candidates):
        offered[target.decode(), key.decode(), sizes.decode()].append(choices.decode())
    chance, lines = random.Random(check.name), ["clinker tuning 1"]
    for (target, key, sizes), choices in offered.items():
        for values in check.sizes:
            timed = re.sub(r"(\w+)=0", lambda size, values=values: f"{size[1]}={values.get(size[1], 0)}", sizes)
            lines.append(f"{target} | any | {key} | {timed} | {chance.choice(choices)}")
    (folder / f"{check.name}.tuning").write_text("\n".join(lines))
    return compile_check(check, folder, *options, "--tuning", folder / f"{check.name}.tuning")
