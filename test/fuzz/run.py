"""Fuzzes each parser and runs the host's code under ASan and UBSan, and runs the runtime's tests under TSan.

The seeds are the tests' own files, and those that the suites have left in the build folder.
"""

import argparse
import hashlib
import math
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KINDS = ["clk", "ir", "module", "npy", "npz", "safetensors", "onnx", "tuning"]
CHECKS = [*KINDS, "host", "threads"]
# LLVM's library has no type information for the two checks that are left out.
SANITIZING = "-fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all"
# LLVM's allocators would poison memory that its uninstrumented library then uses.
ASAN_OPTIONS = "allow_user_poisoning=0"
SUITES = ["codegen", "driver", "frontend", "ir", "passes", "runtime", "schedule", "state"]  # these link nothing
# One preloads a clock that ASan's allocator would call, and the other has a limit on time.
UNSANITIZED = "driver/tune.test|passes/large-graphs.test"
LIT = "/usr/lib/llvm-19/build/utils/lit/lit.py"
STACK_BYTES = 256 << 20  # instrumented frames are many times larger
LARGEST_SEED = 16 << 10
RUNS_PER_PROCESS = 50_000  # the compiler keeps each source until it exits
SHORTEST_RUN = 60  # seconds; a shorter one might do little but read the corpus


def build(folder, targets, flags):
    options = ["-GNinja", "-DCMAKE_C_COMPILER=clang-19", "-DCMAKE_CXX_COMPILER=clang++-19"]
    # The sanitizers and the runtime's tests each define operator new.
    options += ["-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -Wl,--allow-multiple-definition", "-DCMAKE_BUILD_TYPE=Sanitized"]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, *options, f"-DCMAKE_CXX_FLAGS={flags}"], check=True)
    subprocess.run(["cmake", "--build", folder, "--target", *targets], check=True)
    return folder / "bin" / targets[0]


def add_seeds(corpus, kind, folders):
    """A .clk or .ir file gives a seed for each part between blank lines too, as one error stops a whole file."""
    corpus.mkdir(parents=True, exist_ok=True)
    for path in (path for folder in folders for path in folder.rglob(f"*{kind}")):
        if not path.is_file() or path.stat().st_size > LARGEST_SEED:
            continue
        seeds = [path.read_bytes()]
        if kind in ("clk", "ir"):
            text = re.sub(rb"(?m)^\s*(#|//).*\n", b"", seeds[0])
            seeds = [text, *text.split(b"\n\n")]
        for seed in seeds:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def processor_seconds():
    """Of the programs that this one has run, so that a busy machine shortens no search."""
    used = os.times()
    return used.children_user + used.children_system


def fuzz(fuzzer, kind, corpus, seconds):
    environment = os.environ | {"CLINKER_FUZZ": kind, "ASAN_OPTIONS": ASAN_OPTIONS}
    options = [f"-runs={RUNS_PER_PROCESS}", "-timeout=120", f"-artifact_prefix={corpus}-"]
    options += ["-verbosity=0", "-print_funcs=0", "-print_final_stats=1", "-entropic_scale_per_exec_time=1"]
    options += ["-detect_leaks=0"]  # only at exit: the kept sources would set off a search after each input
    end = processor_seconds() + seconds
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:  # each input is written to a file
        while (left := math.ceil(end - processor_seconds())) > 0:
            print(f"{kind}: {left} s to go", flush=True)
            command = [fuzzer, corpus, f"-max_total_time={max(left, SHORTEST_RUN)}", *options]
            if subprocess.run(command, cwd=scratch, env=environment).returncode != 0:
                return False
    return True


def check_threads(folder):
    tests = build(folder, ["runtime-tests"], "-O1 -fsanitize=thread")
    # The driver is not instrumented, so TSan cannot see how its threads wait for each other.
    environment = os.environ | {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
    return subprocess.run([tests, "--gtest_filter=Calls.*"], cwd=folder, env=environment).returncode == 0


def check_host(folder, graphs):
    """Any report fails it, even from a program that a test expects to fail."""
    build(folder, ["clinker", "clinker-opt", "clinker-run", "batch-run", "runtime-tests"], f"-O0 {SANITIZING}")
    reports = folder / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir()
    # Drivers leak, and the runtime's tests count its OpenCL objects. A size that cannot be had is an ordinary error.
    options = f"{ASAN_OPTIONS}:detect_leaks=0:allocator_may_return_null=1:log_path='{reports}/report'"
    options += ":alloc_dealloc_mismatch=0"  # the runtime's tests replace some forms of operator new
    environment = os.environ | {"ASAN_OPTIONS": options, "CLINKER_BUILD": str(folder)}
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))
    suites = [ROOT / "test" / suite for suite in SUITES]
    commands = [
        [LIT, "--succinct", "--verbose", f"-Dbuild={folder}", f"--filter-out={UNSANITIZED}", *suites],
        [ROOT / "test/execution/search.py", "0", str(graphs), "--build-options=-cl-opt-disable"],
        [ROOT / "test/execution/search.py", "0", str(graphs), "--ways", "nvidia", "--export", folder / "bundle"],
    ]
    statuses = [subprocess.run([sys.executable, *command], env=environment).returncode for command in commands]
    for report in reports.iterdir():
        print(report.read_text())
    return not any(statuses) and not any(reports.iterdir())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)}; by default all")
    parser.add_argument("--seconds", type=int, default=600, help="of processor time for each parser")
    parser.add_argument("--graphs", type=int, default=100, help="to generate for host")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="where the suites have run")
    given = parser.parse_args()
    checks, folder = given.checks or CHECKS, given.build.resolve()
    if unknown := set(checks) - set(CHECKS):
        parser.error(f"there is no check {', '.join(unknown)}")

    passed = {}
    if kinds := [kind for kind in checks if kind in KINDS]:
        fuzzer = build(ROOT / "build-fuzz", ["fuzz-parsers"], f"-O1 {SANITIZING} -fsanitize=fuzzer-no-link")
    for kind in kinds:
        corpus = ROOT / "build-fuzz" / "corpus" / kind
        add_seeds(corpus, kind, [ROOT / "test", ROOT / "examples", folder / "test"])
        if not any(corpus.iterdir()):
            sys.exit(f"error: {folder} has no {kind} files to start from; run tools/check.sh first")
        passed[kind] = fuzz(fuzzer, kind, corpus, given.seconds)
    if "host" in checks:
        passed["host"] = check_host(ROOT / "build-sanitized", given.graphs)
    if "threads" in checks:
        passed["threads"] = check_threads(ROOT / "build-threads")
    for name, has_passed in passed.items():
        print(name, "passed" if has_passed else "FAILED")
    return 0 if all(passed.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
