"""Random numbers and a step of each optimizer, on every target. test/state/ checks both in depth, on one."""

from harness import case

# The first draw of the first call at seed 0 starts with Threefry4x32-20's published answer for zeros.
case(
    "random_draws",
    "x: f32[40000]",
    """
    random_bits([4])  =>  uint32([0x9C6CA96A, 0xE17EAE66, 0xFC10ECD4, 0x5256A7D8])
    n = x.shape
    draws = stack([uniform(n), normal(n), truncated_normal(n), bernoulli(0.3, n, f32), dropout(ones(n), 0.2)])  =>  pass
    mean(draws, 1)  =>  array([0.5, 0, 0, 0.3, 1])  # atol=0.02
    std(draws, 1)  =>  array([12**-0.5, 1, 0.8796, 0.21**0.5, 0.5])  # atol=0.02
    """,
)

STEPS = {
    "sgd": "0.1 * g",
    "momentum": "0.1 * g",
    "adagrad": "0.1 * g / (abs(g) + 1e-10)",
    "adadelta": "0.1 * g * sqrt(1e-6 / (0.1 * g * g + 1e-6))",
    "rmsprop": "0.1 * g / (0.1 * abs(g) + 1e-8)",
    "adam": "0.1 * g / (abs(g) + 1e-8)",
    "adamw": "0.1 * g / (abs(g) + 1e-8) + 0.1 * 0.01 * 2",
}
case(
    "optimizer_steps",
    "g: f32[37]",
    [
        line
        for name, step in STEPS.items()
        for line in (f"updated = {name}([w_{name}], [g], lr=0.1)  =>  pass", f"w_{name}  =>  2 - ({step})")
    ],
    header="".join(f"var w_{name}: f32[37] = 2\n" for name in STEPS),
    near=4,
)
