"""Draws the sweep from a run's JSON: the share of the floor's speed over the length of a row."""

import json
from collections import defaultdict
from pathlib import Path

from matplotlib import pyplot, ticker
from workloads import WORKLOADS


def plot_sweep(results: Path, picture: Path) -> None:
    run = json.loads(results.read_text())
    curves: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for case in run["cases"]:
        for result in case["clinker"] if WORKLOADS[case["name"]].group == "sweep" else []:
            variant = f"{result['target']}, {result['sizing']} sizes"
            good = "failure" not in result and result["right"]
            curves[case["name"], variant][case["sizes"][1]] = case["floor_us"] / result["stream_us"] if good else 0
    if not curves:
        raise SystemExit(f"error: {results} holds no sweep; measure one with --workloads sweep")

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 4.5), layout="constrained")
    several = len({variant for _, variant in curves}) > 1
    for (name, variant), shares in curves.items():
        label = name.replace("_", " ") + (f" ({variant})" if several else "")
        axes.plot(list(shares), list(shares.values()), marker=".", label=label)
    axes.axhline(0.5, color="grey", linestyle=":")
    axes.set_xscale("log", base=2)
    axes.set(title=run["device"], xlabel="Length of a row", ylabel="Share of the copy's speed", ylim=(0, None))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left", ncols=2)
    figure.savefig(picture)
