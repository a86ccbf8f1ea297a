"""Runs every case of cases/ on the two targets that a processor can run.

    build/venv/bin/pytest test/execution -n auto -k 'softmax and generic'

Each model stays in build/test/execution/TARGET/. CLINKER_BUILD names another build folder.
"""

import os
from pathlib import Path

import pytest
from cases import CHECKS
from harness import compile_check, run_check

BUILD = Path(os.environ.get("CLINKER_BUILD", Path(__file__).parents[2] / "build")).resolve()


@pytest.mark.parametrize("target", ["cpu", "generic"])
@pytest.mark.parametrize("name", CHECKS)
def test_against_numpy(name, target):
    folder = BUILD / "test/execution" / target
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--target", target]
    module = compile_check(CHECKS[name], BUILD / "bin/clinker", folder, *options)
    environment = os.environ | {"XDG_CACHE_HOME": str(BUILD / "cache")}
    if problems := run_check(CHECKS[name], BUILD / "bin/clinker-run", module, options, environment):
        pytest.fail("\n".join(problems), pytrace=False)
