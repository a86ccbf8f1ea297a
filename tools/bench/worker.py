"""The other end of peers.py: a process that is asked to time cases, and replaced if it dies or hangs."""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile


class Worker:
    def __init__(self, peer: str, machine: str, environment: dict[str, str]) -> None:
        self.command = [sys.executable, str(Path(__file__).with_name("peers.py")), peer, machine]
        self.environment = environment
        self.start()

    def start(self) -> None:
        self.log = TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        pipes = subprocess.PIPE, subprocess.PIPE, self.log
        self.process = subprocess.Popen(self.command, 0, None, *pipes, env=self.environment, start_new_session=True)

    def ask(self, request: dict, timeout: float) -> dict:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
        answered = select.select([self.process.stdout], [], [], timeout)[0]
        if answered and (line := self.process.stdout.readline()):
            return json.loads(line)
        self.stop()
        self.log.seek(0)
        last_words = self.log.read().decode(errors="replace").strip().rpartition("\n")[2]
        self.start()
        return {"failure": f"died: {last_words[:200]}" if answered else f"no answer in {timeout:g} s"}

    def stop(self) -> None:
        """Ends the process and the compilers that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
