"""Take the chosen benchmarks through their rounds."""

import functools
import os
import platform
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import client, race, stock
from .catalog import GENERAL, Benchmark, Kind
from .errors import BenchError
from .results import Result, Run
from .sides import STOCK, Round, Side

# Which interpreter each side runs.
INTERPRETERS = {
    Side.OFF: "python",
    Side.CONTROL: "python",
    Side.PERF: "python",
    Side.PERF_JIT: "python",
    Side.LINES: "python",
    Side.TASKS: "python",
    Side.MONITORING: "python",
    Side.SAMPLED_OFF: "python",
    Side.BASE: "base",
    Side.NO_FRAME_POINTERS: "base without frame pointers",
    Side.STOCK_CONDA: "stock from conda-forge",
    Side.STOCK_DEBIAN: "stock from Debian",
    Side.UPSTREAM_OFF: "upstream",
    Side.UPSTREAM_PERF: "upstream",
}
DESCRIBE = """\
import platform, sysconfig
words = sysconfig.get_config_var("CONFIG_ARGS").replace("'", "").split()
notable = "--enable-optimizations", "--with-lto", "--enable-shared"
print(platform.python_version(), platform.python_compiler().strip(),
      *(w for w in words if w.startswith(notable)))
"""


@dataclass(frozen=True)
class Plan:
    interpreters: dict[str, Path]  # keyed by the values of INTERPRETERS
    benchmarks: list[Benchmark]
    rounds: int
    seconds: float
    cpu: int
    sides: frozenset[Side] = frozenset(Side)

    def pythons(self, benchmark: Benchmark) -> dict[Side, Path]:
        """Choose the sides that a benchmark needs, in a random order."""
        sides = set(self.sides)
        if benchmark.kind not in GENERAL:
            sides -= {Side.BASE, Side.NO_FRAME_POINTERS, *STOCK}
            sides -= {Side.LINES, Side.MONITORING}
        if benchmark.kind is not Kind.TASKS:
            sides -= {Side.TASKS}
        if benchmark.kind is not Kind.SERVER:
            sides -= {Side.SAMPLED_OFF}
        return {
            side: self.interpreters[INTERPRETERS[side]]
            for side in random.sample(sorted(sides), len(sides))
            if INTERPRETERS[side] in self.interpreters
        }


@functools.cache
def describe(python: Path) -> str:
    reply = subprocess.run(
        [python, "-I", "-c", DESCRIBE], capture_output=True, text=True
    )
    if reply.returncode or not reply.stdout:
        raise BenchError(f"{python} does not run Python: {reply.stderr}")
    return reply.stdout.strip()


def series(python: Path) -> str:
    """Such as "3.13"."""
    return ".".join(describe(python).split(".")[:2])


def setup(plan: Plan) -> dict[str, str]:
    cpus = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpus, re.MULTILINE)
    return {
        "machine": f"{model[1] if model else platform.machine()}, "
        f"{os.cpu_count()} cores, Linux {platform.release()}",
        **{role: describe(path) for role, path in plan.interpreters.items()},
        "method": f"{plan.rounds} rounds of {plan.seconds} s, "
        "with fresh processes on one core",
    }


def measure(plan: Plan, benchmark: Benchmark, work: Path) -> dict[Side, float]:
    pythons = plan.pythons(benchmark)
    users = pythons.values() if benchmark.kind is Kind.PACKAGE else ()
    round = Round(
        pythons,
        plan.cpu,
        plan.seconds * benchmark.length,
        random.randrange(1, 2**32),
        work,
        {python: stock.site_packages(series(python)) for python in users},
    )
    try:
        if benchmark.kind is Kind.SERVER:
            return client.measure(round)
        return race.measure(benchmark, round)
    except (BenchError, OSError) as error:
        raise BenchError(f"{benchmark.name}: {error}") from None


def execute(plan: Plan) -> Run:
    run = Run(setup(plan), [Result(b.name, b.kind) for b in plan.benchmarks])
    # Keep this process, which is also the HTTP client, off the measured core.
    if spare := os.sched_getaffinity(0) - {plan.cpu}:
        os.sched_setaffinity(0, spare)
    with tempfile.TemporaryDirectory(prefix="bench-") as work:
        # A benchmark's rounds lie far apart, so one disturbance spoils few.
        for number in range(1, plan.rounds + 1):
            print(f"round {number} of {plan.rounds}", file=sys.stderr)
            for benchmark, result in zip(
                plan.benchmarks, run.results, strict=True
            ):
                result.rounds += [
                    measure(plan, benchmark, Path(work))
                    for _ in range(benchmark.repeats)
                ]
    return run
