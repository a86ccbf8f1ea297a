"""The variables that one rank and two ranks have trained differ by rounding alone."""

from numpy.testing import assert_allclose
from support import read_checkpoint

(one, _), (two, _) = read_checkpoint("one.safetensors"), read_checkpoint("two.safetensors")
for name in ("w1", "b1", "w2"):
    assert_allclose(two[name], one[name], rtol=0, atol=1e-5, err_msg=name)
