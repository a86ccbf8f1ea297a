"""Every plan that a schedule can choose, to measure what a search has reached.

A plan is the description that heads a kernel or one of its stages, without sizes. test_execution.py and search.py
refuse a module with a plan that is not listed here, and search.py --coverage fails for a listed one that never ran.
"""

import re

CPU, NVIDIA, GPUS, ALL = {"cpu"}, {"nvidia"}, {"generic", "nvidia"}, {"cpu", "generic", "nvidia"}
PLANS = {
    "pointwise, scalars": ALL,
    "pointwise, vectors": ALL,
    "tiled transpose, tiles, scalars": GPUS,
    "tiled transpose, tiles, vectors": ALL,
    "row reduction, short rows through local memory, scalars": GPUS,
    "row reduction, held in registers, scalars": GPUS,
    "row reduction, held in registers, vectors": GPUS,
    "row reduction, held in registers, scalars, with column sums": GPUS,
    "row reduction, held in registers, vectors, with column sums": GPUS,
    "row reduction, held in the cache, vectors": CPU,
    "row reduction, held in the cache, vectors, with column sums": CPU,
    "row reduction, streamed, scalars": GPUS,
    "row reduction, streamed, vectors": ALL,
    "row reduction, split across groups, scalars": GPUS,
    "row reduction, split across groups, vectors": ALL,
    "column reduction, held in registers, scalars": GPUS,
    "column reduction, held in registers, vectors": ALL,
    "column reduction, streamed, scalars": GPUS,
    "column reduction, streamed, vectors": ALL,
    "column reduction, split across groups, scalars": GPUS,
    "column reduction, split across groups, vectors": ALL,
    "contraction, tiles in local memory": GPUS,
    "contraction, large tiles in local memory": GPUS,
    "contraction, tiles in registers over panels": CPU,
    "contraction, tiles in registers over panels packed ahead": CPU,
    **{
        f"contraction, {tiles} on tensor cores ({unit}{parts})": NVIDIA
        for tiles in ("tiles", "large tiles")
        for unit in ("wgmma", "mma.sync")
        for parts in ("", ", split f32")
    },
    "attention, streamed over keys": ALL,
    "attention, a work-item to a key": GPUS,
    "attention, tiles on tensor cores (wgmma)": NVIDIA,
    "attention, tiles on tensor cores (mma.sync)": NVIDIA,
    "scan, scalars": GPUS,
    "scan, vectors": ALL,
    "scan, held in registers, scalars": GPUS,
    "scan, held in registers, vectors": GPUS,
    "scatter by atomics, scalars": GPUS,
    "scatter by atomics, vectors": GPUS,
    "scatter by atomics in local memory, scalars": GPUS,
    "scatter by atomics in local memory, vectors": GPUS,
    "find the runs of keys": ALL,
    "scatter by sorted runs, scalars": GPUS,
    "scatter by sorted runs, vectors": ALL,
    "scatter the last of each run": GPUS,
    "scatter, scalars": ALL,
    "scatter, vectors": ALL,
    "merge sort in local memory": GPUS,
    "sort in the cache": CPU,
    "count digits": ALL,
    "radix sort by byte": ALL,
    "a loop over elements held in registers": ALL,
    "a loop over rows held in registers": ALL,
    "a loop over rows that stay in memory": ALL,
    "stages in one launch": ALL,
    "stages in one work-group": ALL,
    "64-bit indices": ALL,
}

KERNEL = re.compile(rb"// (.*)\nkernel .*\nvoid (\w+)((?s:.*?))\n}")
STAGE = re.compile(rb"^ +// (?!.*:\d+: )(.*)", re.MULTILINE)  # any other comment quotes a line of the model
WIDE = "64-bit indices"
WITHOUT_SIZES = {
    r"\b1 lanes": "scalars",
    r"\d+ lanes": "vectors",
    r", \d+ (work-items to a row|(items )?to a work-item)": "",
    r"128 x 128 x \d+": "large tiles",
    r"\d+( x \d+)+": "tiles",
    r"^\d+ | \d+$": "",
}


def named(description):
    for sized, general in WITHOUT_SIZES.items():
        description = re.sub(sized, general, description)
    return description


def plans_by_kernel(module):
    """Of a module's last target."""
    found = {}
    for head, name, body in KERNEL.findall(module.read_bytes()):
        descriptions = [*re.split(f", (?={WIDE})", head.decode()), *map(bytes.decode, STAGE.findall(body))]
        found[name.decode()] = set(map(named, descriptions))
    return found


def plans_of(target):
    return {plan for plan, targets in PLANS.items() if target in targets}


def unlisted(module, target):
    """A line for each of the module's plans that this file lacks."""
    emitted = set().union(*plans_by_kernel(module).values())
    return [f"test/execution/plans.py lacks {plan!r} for {target}" for plan in sorted(emitted - plans_of(target))]
