"""Runs modules by way of test/runtime/batch.cpp, on a driver that stays open or under Oclgrind."""

import contextlib
import re
import select
import subprocess
import tempfile
from dataclasses import dataclass, field

from harness import TIMEOUT_SECONDS
from places import BIN, environment
from plans import plans_by_kernel

RUNS_PER_PROCESS = 200  # some drivers keep a part of each program
# Optimized code has instructions that the check for uninitialized values does not know.
SIMULATOR = ("oclgrind", "--check-api", "--max-errors", "2", "--build-options", "-cl-opt-disable")
# The least that a device must grant to get the generic target.
OCLGRIND = (*SIMULATOR, "--data-races", "--uninitialized", "--max-wgsize", "256", "--local-mem-size", "32768")
# This one gets the cpu target, for which those two checks raise false alarms. Oclgrind takes half of a defined
# vector for undefined, and a row's last vector reads lanes of the next row, which it then drops.
SMALL_DEVICE = (*SIMULATOR, "--max-wgsize", "64", "--local-mem-size", "4096")


@dataclass(frozen=True)
class Way:
    """Of running a module. With several targets, the runtime chooses."""

    targets: tuple
    simulator: tuple = ()
    variables: dict = field(default_factory=dict)

    @property
    def compiler_options(self):
        return ["--target", ",".join(self.targets)]


WAYS = {target: Way((target,)) for target in ("cpu", "generic", "nvidia")} | {
    "nvidia-mma": Way(("nvidia",), variables={"CLINKER_NO_WGMMA": "1"}),
    "oclgrind": Way(("generic",), OCLGRIND),
    "oclgrind-small": Way(("generic", "cpu"), SMALL_DEVICE),
}


class Batch:
    def __init__(self, way, build_options="", fault=()):
        self.way, self.command = way, [*way.simulator, BIN / "batch-run", build_options, *fault]
        self.process, self.runs = None, 0
        self.device, self.launched = None, set()  # the names of kernels

    def reached(self, module):
        """The plans of the kernels that have run since the last time of asking."""
        plans, kernels, self.launched = plans_by_kernel(module), self.launched, set()
        return {plan for kernel in kernels for plan in plans[kernel]}

    def start(self):
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        variables = self.way.variables | ({"CLINKER_DEVICE": "Oclgrind"} if self.way.simulator else {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = subprocess.Popen(self.command, env=environment() | variables, text=True, **pipes)

    def stop(self):
        """Does not wait, since a process that hangs in a driver may outlast the signal."""
        if self.process:
            self.process.kill()
            self.log.close()
        self.process = None

    def ask(self, fields, seconds):
        with contextlib.suppress(BrokenPipeError):
            print(*fields, sep="\t", file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], seconds)[0]:
            return f"error\tno answer in {seconds} s"
        return self.process.stdout.readline().rstrip("\n") or f"error\tthe runner ended ({self.process.wait()})"

    def run(self, module, given, made, seconds=TIMEOUT_SECONDS):
        """Gives what went wrong, or None. Oclgrind only logs what it finds."""
        if not self.process:
            self.start()
        target = self.way.targets[0] if len(self.way.targets) == 1 else ""
        outcome, *fields = self.ask([module, target, made, *given], seconds).split("\t")
        self.log.seek(0)
        logged = re.sub(r"\d+ warnings? generated.\n", "", self.log.read())
        self.runs += 1
        if outcome != "ran" or (logged and self.way.simulator):
            self.stop()
            return logged if outcome == "ran" else f"{' '.join(fields)}\n{logged}"
        self.device = fields[0]
        self.launched.update(fields[1:])
        # Oclgrind confuses a new buffer's state with that of a freed one.
        if self.way.simulator or self.runs % RUNS_PER_PROCESS == 0:
            self.stop()
        return None
