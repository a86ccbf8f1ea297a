"""A Kolmogorov-Smirnov or binomial test of each distribution, at seed 0 and a level of about 0.001."""

import math
from pathlib import Path
from statistics import NormalDist

import numpy as np
from support import compile_model, run

COUNT = 1 << 17
DRAWS = {
    "unit": "uniform([n])",
    "unit_f64": "uniform([n], dtype=f64)",
    "unit_f16": "uniform([n], dtype=f16)",
    "ranged": "uniform(-3, 5, [n])",
    "coarse": "uniform([n], 1, 2, f16)",
    "standard": "normal([n])",
    "shifted": "normal([n], 3, 0.5, f64)",
    "truncated": "truncated_normal([n], 1, 2)",
    "tail": "truncated_normal([n], lower=1, upper=inf, dtype=f64)",
    "coin": "bernoulli(0.3, [n])",
    "dropped": "dropout(full([n], 3.0), 0.25)",
    "drawn_once": "multinomial(broadcast_to(weights, [n, 5]))",
    "replaced": "multinomial(weights, n, replacement=true)",
    "pairs": "multinomial(broadcast_to(weights, [n, 5]), 2)",
    "attended": "scaled_dot_product_attention(zeros([n, 1]), zeros([2, 1]), [[1.0], [2.0]], dropout_p=0.5)",
}
WEIGHTS = np.array([0, 1, 6, 0, 3])
body = f"weights = {WEIGHTS.tolist()}\n" + "\n".join(f"{name} = {draw}" for name, draw in DRAWS.items())
Path("model.clk").write_text(f"const n = {COUNT}\ngraph draw() -> ({', '.join(DRAWS)}) {{\n{body}\n}}")
drawn = run(compile_model("model.clk", "--target", "cpu"))
phi = np.vectorize(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2)


def check_distribution(name, cdf, low=-math.inf, high=math.inf):
    values = np.sort(drawn[name].astype(np.float64))
    assert low <= values[0] and values[-1] < high, (name, values[0], values[-1])
    distance = np.abs(cdf(values) - (np.arange(COUNT) + 0.5) / COUNT).max()
    assert distance * math.sqrt(COUNT) < 1.95, (name, distance)


def check_share(hits, p):
    assert abs(hits.mean() - p) < 3.3 * math.sqrt(p * (1 - p) / COUNT), (hits.mean(), p)


for name in ("unit", "unit_f64", "unit_f16"):
    check_distribution(name, lambda x: x, 0, 1)
check_distribution("ranged", lambda x: (x + 3) / 8, -3, 5)
check_distribution("coarse", lambda x: x - 1, 1, 2)
check_distribution("standard", phi)
check_distribution("shifted", lambda x: phi((x - 3) / 0.5))
check_distribution("truncated", lambda x: (phi((x - 1) / 2) - phi(-2)) / (phi(2) - phi(-2)), -3, 5.000001)
check_distribution("tail", lambda x: (phi(x) - phi(1)) / phi(-1), 1)
check_share(np.abs(drawn["standard"]) > 3, 2 * phi(-3))
check_share(drawn["coin"], 0.3)
check_share((drawn["unit"] < 0.5) == (drawn["ranged"] < 1), 0.5)  # two draws are independent
check_share((drawn["unit"] < 0.5) == np.roll(drawn["unit"] < 0.5, 1), 0.5)  # and so are neighbours
assert set(drawn["dropped"]) == {0, 4}
check_share(drawn["dropped"] == 0, 0.25)
for kept_values in range(4):
    check_share(drawn["attended"] == kept_values, 0.25)

for name in ("drawn_once", "replaced", "pairs"):
    assert set(drawn[name].flat) == {1, 2, 4}, name
for one in (1, 2):
    check_share(drawn["drawn_once"] == one, WEIGHTS[one] / 10)
    check_share(drawn["replaced"] == one, WEIGHTS[one] / 10)
    check_share((drawn["pairs"] == [one, 4]).all(1), WEIGHTS[one] / 10 * 3 / (10 - WEIGHTS[one]))
assert (drawn["pairs"][:, 0] != drawn["pairs"][:, 1]).all()

# The first draw of each graph is made of the same words, so each normal number has an exact value.
Path("same.clk").write_text(
    f"graph words() -> (y) {{ y = random_bits([{COUNT}]) }}\ngraph numbers() -> (y) {{ y = normal([{COUNT}]) }}"
)
same = compile_model("same.clk", "--target", "cpu")
words, numbers = (run(same, "--graph", name)["y"] for name in ("words", "numbers"))
exact = [NormalDist().inv_cdf(share) for share in ((words >> 8) + 0.5) / 2**24]
np.testing.assert_allclose(numbers, exact, rtol=1e-6)
