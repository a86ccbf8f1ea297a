"""Follows pages of the manual as a reader would, in the current folder.

    manual.py PAGE...

A block whose first line is a comment with a file's name is saved as that file. A block with no language is a
model, and must build. A `console` block is run, and must print what it shows, where `...` stands for any text.
Each `clinker` line of an `sh` block must succeed. Other blocks are saved as PAGE.NUMBER.LANGUAGE, for a test.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path


def run(command):
    print("$", command, flush=True)
    return subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def follow(transcript):
    for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        result = run(command)
        pattern = ".*".join(map(re.escape, shown.split("...")))
        assert re.fullmatch(pattern, result.stdout, re.S), f"it printed:\n{result.stdout}"
        assert result.returncode == ("error:" in result.stdout), f"its status is {result.returncode}"


def succeed(command):
    result = run(command)
    assert result.returncode == 0, result.stdout


for page in map(Path, sys.argv[1:]):
    seen = Counter()
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        seen[language] += 1
        named = re.match(r"(?:#|//) (\w+\.\w+)\n", text)
        file = Path(named[1] if named else f"{page.stem}.{seen[language]}.{language or 'clk'}")
        file.write_text(text)
        if language == "console":
            follow(text)
        elif language == "sh":
            for command in re.findall(r"^(?:build/bin/)?(clinker.*)", text, re.M):
                succeed(command)
        elif not language:
            if not re.search(r"^graph ", text, re.M):
                file.write_text(text + "graph unused(x: f32[1]) -> (y) { y = x }\n")
            succeed(f"clinker-opt {file}")
