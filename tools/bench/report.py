"""Prints each case's times and ratios as they come, then the means and the goals; and keeps it all as JSON."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

from cases import BEST_TARGET, Case, Variant
from goals import GOALS, SETS, Goal
from peers import PEERS
from workloads import HAND_DERIVED, STATEFUL

RATIOS = ("floor", "opencl", "native")


@dataclass
class Row:
    """One variant of Clinker on one case."""

    case: Case
    variant: Variant
    good: bool  # it ran, and its results were right
    time_us: float
    measures: dict[str, float]  # by the names that goals use
    recorded: set[str]  # the measures that rest on an earlier run's figure


def show(rows: list[Row], measure: str) -> str:
    """The geometric mean of a ratio, marked where it rests on an earlier run."""
    values = [row.measures[measure] for row in rows if measure in row.measures]
    if not values:
        return "-"
    mark = "*" if any(measure in row.recorded for row in rows) else " "
    return f"{geometric_mean(values):.0%} " if measure == "floor" else f"{geometric_mean(values):.2f}{mark}"


def ratio_columns(rows: list[Row]) -> str:
    return " ".join(f"{show(rows, measure):>7}" for measure in RATIOS)


def describe_peer(name: str, result: dict) -> str:
    if "failure" in result:
        return f"{name} failed ({result['failure'][:80]})"
    note = "*" if result.get("recorded") else "" if result["right"] else f" (error {result['error']:.0e})"
    memory = f" in {result['device_bytes'] / 1e6:.1f} MB" if result.get("device_bytes") else ""
    return f"{name} {result['stream_us']:.0f}{note}{memory}"


class Report:
    def __init__(self, machine: str, recorded: list[Path], output: Path | None) -> None:
        self.machine, self.output = machine, output
        self.earlier = [json.loads(path.read_text()) for path in recorded]
        self.rows: list[Row] = []
        self.data: dict = {"machine": machine, "peer_us": {}, "cases": []}

    def start(self, device: str, copy_gb_s: float) -> None:
        self.data |= {"device": device, "copy_gb_s": copy_gb_s}
        print(f"{device}: a copy moves {copy_gb_s:,.0f} GB/s. Times are microseconds a call, back to back.")
        for run in self.earlier:
            used = "are marked *" if run["device"] == device else "are not used on another device"
            print(f"Peers' times from an earlier run on {run['device']} {used}.")
        header = f"{'time':>9} {'launches':>8} {'error':>7} {'floor':>6}  {'opencl':>6}  {'native':>6}  peers"
        print(f"{'case':27} {'build/target/sizes':22} {header}", flush=True)

    def recorded_peers(self, case: Case) -> dict[str, dict]:
        return {
            peer: {"stream_us": time_us, "recorded": True}
            for run in self.earlier
            if run["device"] == self.data["device"]
            for peer, time_us in run["peer_us"].get(case.label, {}).items()
        }

    def add(self, case: Case, bytes_moved: int, measured: dict[str, dict], clinker: list[dict]) -> None:
        floor_us = bytes_moved / self.data["copy_gb_s"] / 1e3
        peers = self.recorded_peers(case) | measured
        bounds = {}
        if case.workload.group in ("fusion", "sweep", "wide") or case.name in ("gemv", "heat_steps"):
            bounds["floor"] = {"stream_us": floor_us}
        for kind in ("opencl", "native"):
            if timed := [peer for name, peer in peers.items() if PEERS[name].kind == kind and "stream_us" in peer]:
                bounds[kind] = min(timed, key=lambda peer: peer["stream_us"])

        peer_text = ", ".join(describe_peer(*peer) for peer in peers.items())
        for result in clinker:
            self.add_row(case, result, bounds, peer_text)
            if case.name == STATEFUL and self.rows[-1].good:
                self.add_memory(result["device_bytes"], peers.values())
            peer_text = ""
        self.data["peer_us"][case.label] = {
            name: peer["stream_us"] for name, peer in measured.items() if "stream_us" in peer
        }
        self.data["cases"].append({**asdict(case), "floor_us": floor_us, "peers": peers, "clinker": clinker})
        self.save()

    def add_row(self, case: Case, result: dict, bounds: dict[str, dict], peer_text: str) -> None:
        variant = Variant(result["build"], result["target"], result["sizing"])
        good = "failure" not in result and result["right"]
        row = Row(case, variant, good, result.get("stream_us", math.inf), {}, set())
        self.rows.append(row)
        if good:
            row.measures = {name: bound["stream_us"] / row.time_us for name, bound in bounds.items()}
            row.measures["launches"] = result["launches"]
            row.recorded = {name for name, bound in bounds.items() if bound.get("recorded")}
        if "failure" in result:
            text = f"FAILED: {result['failure']}"
        else:
            ratios = ratio_columns([row]) if good else f"{'WRONG RESULT':>23}"
            text = f"{row.time_us:9.1f} {result['launches']:8} {result['error']:7.0e} {ratios}"
        print(f"{case.label:27} {variant.label:22} {text} {peer_text}".rstrip(), flush=True)
        for launch in result.get("profile", []):
            print(f"{'':50} {launch['us']:9.1f}  {launch['kernel']}")

    def add_memory(self, own_bytes: int, peers: Iterable[dict]) -> None:
        print(f"{'':50} {own_bytes / 1e6:9.1f}  MB of device memory")
        if peer_bytes := [peer["device_bytes"] for peer in peers if peer.get("device_bytes")]:
            self.rows[-1].measures["memory"] = min(peer_bytes) / own_bytes

    def select(self, variant: Variant, names: Iterable[str], offset: int) -> list[Row]:
        return [
            row for row in self.rows if (row.variant, row.case.offset) == (variant, offset) and row.case.name in names
        ]

    def compare_with_own(self) -> None:
        """Speed for the same amount of work, which the product of the sizes stands for where it matters."""
        for row in self.rows:
            best = Variant(row.variant.build, BEST_TARGET[self.machine], "fixed")
            own = self.select(best, [row.case.name], 0)
            if row.good and len(own) == 1 and own[0].good:
                work = math.prod(row.case.sizes) / math.prod(own[0].case.sizes)
                row.measures["own"] = own[0].time_us / row.time_us * (1 if row.case.workload.group == "small" else work)

    def compare_with_hand(self) -> None:
        for row in self.rows:
            if row.good and row.case.name in HAND_DERIVED:
                for hand in self.select(row.variant, [HAND_DERIVED[row.case.name]], row.case.offset):
                    if hand.good:
                        row.measures["hand"] = hand.time_us / row.time_us

    def print_means(self) -> None:
        print("\nGeometric means")
        for variant, offset in dict.fromkeys((row.variant, row.case.offset) for row in self.rows):
            for name, members in SETS.items():
                if rows := [row for row in self.select(variant, members, offset) if row.good]:
                    sizes = f"{offset:+}" if offset else ""
                    label = f"{name}{sizes} ({len({row.case.name for row in rows})} of {len(members)})"
                    time_us = geometric_mean(row.time_us for row in rows)
                    print(f"{label:27} {variant.label:22} {time_us:9.1f} {'':16} {ratio_columns(rows)}")

    def judge(self, goal: Goal, build: str) -> dict | None:
        variant = Variant(build, goal.target or BEST_TARGET[self.machine], goal.sizing)
        rows = self.select(variant, goal.names, goal.offset)
        rated = [row for row in rows if goal.measure in row.measures]
        misses = [f"{row.case.label} failed" for row in rows if not row.good]
        if not rated and not misses:
            return None
        values = {row.case.label: row.measures[goal.measure] for row in rated}
        if goal.mean and values:
            values = {"mean": geometric_mean(values.values())}
        sign = -1 if goal.measure == "launches" else 1
        ranked = sorted(values.items(), key=lambda item: sign * item[1])
        misses += [f"{name} {value:.3g}" for name, value in ranked if sign * value < sign * goal.bound]
        covered = len({row.case.name for row in rated})
        verdict = "MISSED" if misses else "met" if covered == len(goal.names) else f"met on {covered}/{len(goal.names)}"
        return {
            **asdict(goal),
            "variant": variant.label,
            "verdict": verdict,
            "detail": ", ".join(misses) or f"{ranked[0][0]} {ranked[0][1]:.3g}",
            "recorded": any(goal.measure in row.recorded for row in rated),
        }

    def print_goals(self) -> None:
        builds = dict.fromkeys(row.variant.build for row in self.rows)
        goals = [goal for goal in GOALS if goal.machine == self.machine]
        verdicts = [verdict for build in builds for goal in goals if (verdict := self.judge(goal, build))]
        self.data["goals"] = verdicts
        print(f"\nGoals ({len(goals) * len(builds) - len(verdicts)} more were not measured)")
        for goal in verdicts:
            bound = f"{goal['measure']} {'<=' if goal['measure'] == 'launches' else '>='} {goal['bound']:.3g}"
            scope = goal["variant"] + (f" sizes{goal['offset']:+}" if goal["offset"] else "")
            mark = "*" if goal["recorded"] else ""
            print(f"{goal['verdict'] + mark:13} {bound:15} {scope:22} {goal['workloads']}: {goal['detail']}")

    def finish(self) -> bool:
        """Says whether every result of Clinker's was right."""
        self.compare_with_own()
        self.compare_with_hand()
        self.print_means()
        self.print_goals()
        self.save()
        return all(row.good for row in self.rows)

    def save(self) -> None:
        if self.output:
            self.output.write_text(json.dumps(self.data, indent=1))
