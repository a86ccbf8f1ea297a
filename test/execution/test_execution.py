"""Runs every case of cases/ on the two targets that a processor can run.

    build/venv/bin/pytest test/execution -n auto -k 'softmax and generic'

Each model stays in build/test/execution/TARGET/. CLINKER_BUILD names another build folder.
"""

from functools import partial

import pytest
from cases import CHECKS
from harness import compile_check, run_check, run_module
from places import BUILD
from plans import unlisted


@pytest.mark.parametrize("target", ["cpu", "generic"])
@pytest.mark.parametrize("name", CHECKS)
def test_against_numpy(name, target):
    folder = BUILD / "test/execution" / target
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--target", target]
    module = compile_check(CHECKS[name], folder, *options)
    if problems := run_check(CHECKS[name], partial(run_module, module, options)) + unlisted(module, target):
        pytest.fail("\n".join(problems), pytrace=False)
