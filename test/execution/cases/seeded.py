"""A sample of the generated graphs. CLINKER_SEEDS asks for more, as for a bundle."""

import os

from generated import generate
from harness import CHECKS

for seed in range(int(os.environ.get("CLINKER_SEEDS", "12"))):
    CHECKS[f"generated-{seed}"] = generate(seed).check(f"generated-{seed}")
