"""Runs accuracy.py's sweep on the two targets that a processor can run."""

import pytest
from accuracy import beyond_bounds, differing_by_width


@pytest.mark.parametrize("target", ["cpu", "generic"])
def test_worst_errors(target):
    assert beyond_bounds(target) == []


@pytest.mark.parametrize("target", ["cpu", "generic"])
def test_same_bits_at_every_width(target):
    assert differing_by_width(target) == []
