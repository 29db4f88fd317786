"""What perfprof costs, beside py-spy and upstream's sampling profiler.

Each profiler attaches to a program that runs on another core.
The one argument is our interpreter.
"""

import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ..build import conda
from . import leftovers, report, stock
from .errors import BenchError
from .sides import plain_environment

HERTZ = 499
# A machine's speed drifts by a few percent from one second to the next, so
# small slowdowns take many rounds to show.
ROUNDS = {"compute": 15, "idle": 5, "switching": 25}
SETTLE_SECONDS = 0.7  # for a profiler to start sampling
WINDOW_SECONDS = 0.5
# The scheduler goes on calling perf's hooks for a second after the last event.
AFTERMATH_SECONDS = 1.1
_TARGETS = Path(__file__).with_name("workloads") / "targets.py"


@dataclass(frozen=True)
class Profiler:
    name: str
    python: Path  # that its target runs on
    # These write folded stacks to `out`, and want a process ID next.
    cpu: list[str | Path]
    wall: list[str | Path]


@dataclass(frozen=True)
class Cost:
    cores: float  # that the profiler uses once it is running
    slowdown: float  # of the target
    aftermath: float  # the same, just after the profiler has ended
    samples: float  # a second
    steps: float  # of the target in a second, unprofiled
    error: float = 0  # of the slowdown, as a standard error

    @property
    def slowdown_text(self) -> str:
        return f"{self.slowdown:.3f} +-{self.error:.3f}"


def profilers(ours: Path) -> list[Profiler]:
    rate = str(HERTZ)
    upstream = stock.conda_python("3.15")
    spy = conda.environment("py-spy") / "bin/py-spy"
    record: list[str | Path] = [ours, "-m", "perfprof", "record", "-F", rate]
    record += ["-o", "out.folded"]
    spying: list[str | Path] = [spy, "record", "-r", rate, "-f", "raw"]
    spying += ["-o", "out.folded"]
    attach: list[str | Path] = [upstream, "-m", "profiling.sampling", "attach"]
    attach += ["-r", rate, "-a", "--collapsed", "-o", "out.folded"]
    return [
        Profiler(
            "perfprof", ours, [*record, "-p"], [*record, "--mode=wall", "-p"]
        ),
        Profiler("py-spy", ours, [*spying, "-p"], [*spying, "--idle", "-p"]),
        Profiler("3.15", upstream, [*attach, "--mode=cpu"], attach),
    ]


@contextmanager
def _started(
    command: list[str | Path], core: int, folder: str
) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        ["taskset", "-c", str(core), *command],
        cwd=folder,
        env=plain_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
            leftovers.remove(process.pid)


def _cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def _speed(target: subprocess.Popen[str]) -> float:
    """The target's steps in a second, over one window."""
    assert target.stdin and target.stdout
    readings = []
    for pause in 0, WINDOW_SECONDS:
        time.sleep(pause)
        print(file=target.stdin, flush=True)
        readings.append(list(map(float, target.stdout.readline().split())))
    (steps, start), (more, end) = readings
    return (more - steps) / (end - start)


def _round(
    target: subprocess.Popen[str], command: list[str | Path], folder: str
) -> Cost:
    before = _speed(target)
    launched = time.monotonic()
    own_core = min(os.sched_getaffinity(0))
    with _started([*command, str(target.pid)], own_core, folder) as profiler:
        time.sleep(SETTLE_SECONDS)
        used, start = _cpu_seconds(profiler.pid), time.monotonic()
        during = _speed(target)
        used, end = _cpu_seconds(profiler.pid) - used, time.monotonic()
        profiler.send_signal(signal.SIGINT)
        output, _ = profiler.communicate()
    folded = Path(folder, "out.folded")
    if not folded.exists():
        raise BenchError(f"{command[0]} wrote no profile: {output}")
    lines = folded.read_text().splitlines()
    folded.unlink()
    samples = sum(int(line.rpartition(" ")[2]) for line in lines)
    just_after = _speed(target)
    time.sleep(AFTERMATH_SECONDS - WINDOW_SECONDS)
    unprofiled = (before + _speed(target)) / 2
    return Cost(
        used / (end - start),
        unprofiled / during,
        unprofiled / just_after,
        samples / (end - launched),
        unprofiled,
    )


def measure(profiler: Profiler, program: str, *, wall: bool) -> Cost:
    """The median of each figure over several attachments."""
    is_ours = profiler.name == "perfprof"
    options = ["-X", "perf_lines"] if is_ours else []
    command: list[str | Path] = [profiler.python, *options, _TARGETS, program]
    with (
        tempfile.TemporaryDirectory() as folder,
        _started(command, max(os.sched_getaffinity(0)), folder) as target,
    ):
        time.sleep(SETTLE_SECONDS)
        attach = profiler.wall if wall else profiler.cpu
        costs = [
            _round(target, attach, folder) for _ in range(ROUNDS[program])
        ]
    figures = zip(*(vars(cost).values() for cost in costs), strict=True)
    # A median's standard error, from the quartiles of a normal distribution.
    low, _, high = statistics.quantiles(cost.slowdown for cost in costs)
    error = 0.93 * (high - low) / math.sqrt(len(costs))
    return replace(Cost(*map(statistics.median, figures)), error=error)


def main(ours: str) -> None:
    everyone = profilers(Path(ours).absolute())
    cpu = [measure(p, "compute", wall=False) for p in everyone]
    idle = [measure(p, "idle", wall=True) for p in everyone]
    busy = [measure(p, "switching", wall=True) for p in everyone]
    table = [
        [f"At {HERTZ} Hz", *(p.name for p in everyone), "target"],
        [
            "CPU for each sample of 50 frames",
            *(f"{1e6 * c.cores / HERTZ:.0f} us" for c in cpu),
            "25 us",
        ],
        [
            "  samples a second, start-up included",
            *(f"{c.samples:.0f}" for c in cpu),
            "",
        ],
        ["  target's slowdown", *(c.slowdown_text for c in cpu), "1.010"],
        [
            "wall, 1,000 idle threads: share of a core",
            *(f"{c.cores:.1%}" for c in idle),
            "5.0%",
        ],
        ["  target's slowdown", *(c.slowdown_text for c in idle), ""],
        [
            f"wall, {2 * busy[0].steps:,.0f} switches a second: slowdown",
            *(c.slowdown_text for c in busy),
            "1.030",
        ],
        ["  share of a core", *(f"{c.cores:.1%}" for c in busy), ""],
        [
            "  slowdown just after, from the kernel's hooks",
            *(f"{c.aftermath:.3f}" for c in busy),
            "",
        ],
    ]
    print("\n".join(report.layout(table)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except BenchError as error:
        sys.exit(f"bench: {error}")
