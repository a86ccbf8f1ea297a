"""Configures lit, which runs the RUN: lines of every .clk, .ir and .test file below this folder.

To run one test, or one folder of them:

    /usr/lib/llvm-19/build/utils/lit/lit.py -v test/passes/some-test.ir

`-Dbuild=DIR` names another build folder than build/. Folders named Inputs hold no tests.
Besides lit's own substitutions (%s, %S, %t), a test may use:

    %python   the Python that runs lit; tools/check.sh uses one that has NumPy
    %build    the build folder
    %root     the root of the repository
"""

import os
import sys
from pathlib import Path

import lit.formats

LLVM_TOOLS = "/usr/lib/llvm-19/bin"  # FileCheck, not, count, split-file, clang and clang++

tests = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", tests.parent / "build")).resolve()

config.name = "Clinker"
config.test_format = lit.formats.ShTest()
config.suffixes = [".clk", ".ir", ".test"]
config.excludes = ["Inputs", "execution"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test")

config.substitutions += [("%python", sys.executable), ("%build", str(build)), ("%root", str(tests.parent))]

config.environment["PATH"] = os.pathsep.join([str(build / "bin"), LLVM_TOOLS, os.environ["PATH"]])
config.environment["XDG_CACHE_HOME"] = str(build / "cache")  # Clinker's and PoCL's program caches
for name in ("CLINKER_DEVICE", "OCL_ICD_VENDORS"):
    if name in os.environ:
        config.environment[name] = os.environ[name]
