"""Draws runs from their JSON: the sweep's share of the floor, or else the speed beside the best peers."""

import json
import math
from collections import defaultdict
from pathlib import Path

from matplotlib import pyplot, ticker
from peers import PEERS
from workloads import WORKLOADS

LARGEST_SHOWN = 64


def plot_sweep(run: dict, picture: Path) -> None:
    curves: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for case in run["cases"]:
        for result in case["clinker"] if WORKLOADS[case["name"]].group == "sweep" else []:
            variant = f"{result['target']}, {result['sizing']} sizes"
            good = "failure" not in result and result["right"]
            curves[case["name"], variant][case["sizes"][1]] = case["floor_us"] / result["stream_us"] if good else 0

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


def speedups(case: dict) -> dict[str, float]:
    """Over the best peer of each kind. A wrong result of Clinker's has none."""
    own, found = case["clinker"][0], dict[str, float]()
    for name, peer in case["peers"].items() if own.get("right") else ():
        if "stream_us" in peer:
            kind = PEERS[name].kind
            found[kind] = min(found.get(kind, math.inf), peer["stream_us"] / own["stream_us"])
    return found


def plot_speedups(runs: list[dict], picture: Path) -> None:
    tables = [{case["name"]: speedups(case) for case in run["cases"]} for run in runs]
    names = sorted(tables[0], key=lambda name: tables[0][name].get("native", 0))
    size = 2 + 4 * len(runs), 1.2 + 0.18 * len(names)
    figure, panels = pyplot.subplots(1, len(runs), figsize=size, sharey=True, squeeze=False, layout="constrained")
    for axes, run, table in zip(panels[0], runs, tables, strict=True):
        native, opencl = ([table[name].get(kind, math.nan) for name in names] for kind in ("native", "opencl"))
        for is_faster, colour, word in ((True, "tab:blue", "faster"), (False, "tab:red", "slower")):
            widths = [ratio - 1 if (ratio >= 1) == is_faster else 0 for ratio in native]
            axes.barh(names, widths, left=1, color=colour, label=f"{word} than the best native peer")
        shown = [min(ratio, LARGEST_SHOWN) for ratio in opencl]
        axes.plot(shown, names, "k.", clip_on=False, label=f"best OpenCL peer, up to {LARGEST_SHOWN}")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log", base=2)
        axes.set(title=run["device"], xlabel="Times as fast as the peer", xlim=(0.25, LARGEST_SHOWN))
        axes.set_ylim(-1, len(names))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(labelsize=8)
        axes.grid(alpha=0.3)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(picture)


def plot(results: list[Path], picture: Path) -> None:
    runs = [json.loads(path.read_text()) for path in results]
    pyplot.rcParams["svg.fonttype"] = "none"
    if any(WORKLOADS[case["name"]].group == "sweep" for case in runs[0]["cases"]):
        plot_sweep(runs[0], picture)
    else:
        plot_speedups(runs, picture)
