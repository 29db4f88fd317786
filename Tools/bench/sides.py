"""The configurations that are compared, and how to start one."""

import os
import select
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from . import leftovers
from .errors import BenchError

ROOT = Path(__file__).resolve().parents[2]
REPLY_SECONDS = 120


class Side(StrEnum):
    OFF = "off"
    CONTROL = "control"  # the same as OFF, to show the noise
    PERF = "perf"
    PERF_JIT = "perf_jit"
    LINES = "perf_lines"
    TASKS = "perf_tasks"
    MONITORING = "line_events"  # sys.monitoring's, with profiling off
    BASE = "base"
    NO_FRAME_POINTERS = "base_without_frame_pointers"
    STOCK_CONDA = "stock_conda"
    STOCK_DEBIAN = "stock_debian"
    UPSTREAM_OFF = "upstream_off"
    UPSTREAM_PERF = "upstream_perf"
    SAMPLED_OFF = "sampled_off"  # shows what perf's own sampling costs


STOCK = Side.STOCK_CONDA, Side.STOCK_DEBIAN

# The -X option of each side that has profiling on.
OPTIONS = {
    Side.PERF: "perf",
    Side.PERF_JIT: "perf_jit",
    Side.LINES: "perf_lines",
    Side.TASKS: "perf_tasks",
    Side.UPSTREAM_PERF: "perf",
}


@dataclass(frozen=True)
class Round:
    """What the sides of one measurement have in common."""

    pythons: dict[Side, Path]
    cpu: int
    seconds: float
    hash_seed: int
    directory: Path
    # Where each interpreter finds third-party packages, if it needs any.
    libraries: dict[Path, Path] = field(default_factory=dict)


def plain_environment() -> dict[str, str]:
    """Our environment without the variables that configure Python."""
    return {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}


class Process:
    """A side's running interpreter, which talks in lines."""

    def __init__(self, side: Side, round: Round, arguments: list[str]) -> None:
        self.side = side
        self.python = round.pythons[side]
        self.errors = round.directory / f"{side}.stderr"
        options = ["-X", OPTIONS[side]] if side in OPTIONS else []
        if side is Side.MONITORING:
            options = ["-X", "line_events"]
        environment = plain_environment()
        path = filter(None, [ROOT, round.libraries.get(self.python)])
        environment["PYTHONPATH"] = os.pathsep.join(map(str, path))
        environment["PYTHONHASHSEED"] = str(round.hash_seed)
        with self.errors.open("wb") as errors:
            self.child: subprocess.Popen[bytes] = subprocess.Popen(
                [self.python, *options, "-m", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                cwd=round.directory,
                env=environment,
                # An interrupt must not stop it before it has cleaned up.
                start_new_session=True,
            )
        os.sched_setaffinity(self.child.pid, {round.cpu})

    def send(self, line: str) -> None:
        assert self.child.stdin
        # If it has died, the next receive() says why.
        with suppress(BrokenPipeError):
            self.child.stdin.write(f"{line}\n".encode())

    def receive(self, extra_seconds: float = 0) -> str:
        assert self.child.stdout
        limit = REPLY_SECONDS + extra_seconds
        if not select.select([self.child.stdout], [], [], limit)[0]:
            raise BenchError(f"side {self.side} was silent for {limit:.0f} s")
        line: bytes = self.child.stdout.readline()
        if line:
            return line.decode()
        status = self.child.wait()
        last_words = self.errors.read_text(errors="replace").splitlines()[-8:]
        raise BenchError(
            f"side {self.side} ended with status {status}:\n"
            + "\n".join(last_words)
        )

    def wait_until_ready(self) -> list[int]:
        """Check the state that it announces; return the numbers after that."""
        state, *details = self.receive().split()
        if state != ("on" if self.side in OPTIONS else "off"):
            raise BenchError(
                f"side {self.side} runs with profiling {state}: "
                f"is {self.python} the right interpreter?"
            )
        return [int(detail) for detail in details]

    def close(self) -> None:
        try:
            self.child.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()
        leftovers.remove(self.child.pid)


@contextmanager
def running(round: Round, *arguments: str) -> Iterator[list[Process]]:
    """Run a module on every side at once, all pinned to one core."""
    processes: list[Process] = []
    try:
        for side in round.pythons:
            processes.append(Process(side, round, list(arguments)))
        yield processes
    finally:
        for process in processes:
            process.close()
