"""Runs clang-tidy in parallel, and skips a file that passed before with the same preprocessed text.

    tidy.py BUILD_FOLDER FILE...

A file's flags come from a compile_commands.json anywhere below the build folder, so the
applications that tests and examples build against generated stubs are checked too.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TIDY = "clang-tidy-19"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "clinker-tidy"


@dataclass(frozen=True)
class Unit:
    database: Path
    directory: str
    command: str


def find_units(build: Path) -> dict[Path, Unit]:
    return {
        Path(entry["file"]).resolve(): Unit(database.parent, entry["directory"], entry["command"])
        for database in sorted(build.rglob("compile_commands.json"))
        for entry in json.loads(database.read_text())
    }


def fingerprint(source: Path, unit: Unit) -> str:
    """Covers the settings, the flags, and all the text, with its macros and NOLINT comments."""
    command = shlex.split(unit.command)
    text = subprocess.run([*command, "-E", "-C", "-dD", "-o", "-"], cwd=unit.directory, capture_output=True).stdout
    settings = subprocess.check_output([TIDY, "--dump-config", "-p", unit.database, source])
    return hashlib.sha256(settings + unit.command.encode() + text).hexdigest()


def check(source: Path, unit: Unit | None) -> bool:
    if unit is None:
        print(f"{source}: error: no compile_commands.json in the build folder lists this file", flush=True)
        return False
    stamp = PASSED / fingerprint(source, unit)
    if stamp.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", "-p", unit.database, source], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build, *sources = (Path(argument).resolve() for argument in sys.argv[1:])
    units = find_units(build)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, sources, map(units.get, sources)))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
