"""Every schedule of both targets gives the words of Threefry, whether or not its lanes begin a block."""

from pathlib import Path

from numpy.testing import assert_array_equal
from support import compile_model, run
from threefry import stream

Path("model.clk").write_text("""
var initial = random_bits([5])
graph draw(n: size) -> (plain, shifted, turned, rows, strided, first) {
  plain = random_bits([256])
  shifted = random_bits([n])[1:]
  turned = random_bits([48, 64]).T
  rows = sum(random_bits([5, 331]), axis=1)
  strided = random_bits([128])[::-2]
  first = initial
}
""")
module = compile_model("model.clk")


def check(results, seed, call):
    assert_array_equal(results["plain"], stream(seed, call, 0, 256))
    assert_array_equal(results["shifted"], stream(seed, call, 1, 1001)[1:])
    assert_array_equal(results["turned"], stream(seed, call, 2, 48 * 64).reshape(48, 64).T)
    assert_array_equal(results["rows"], stream(seed, call, 3, 5 * 331).reshape(5, 331).sum(1))
    assert_array_equal(results["strided"], stream(seed, call, 4, 128)[::-2])
    assert_array_equal(results["first"], stream(seed, 2**64 - 1, 0, 5))


for target in ("cpu", "generic"):
    options = "--target", target, "--input", "n=1001"
    results = run(module, *options)
    assert_array_equal(results["plain"][:4], [0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8])
    check(results, seed=0, call=0)
    check(run(module, *options, "--seed", str(0x123456789ABCDEF), "--steps", "3"), seed=0x123456789ABCDEF, call=2)
