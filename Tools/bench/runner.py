"""Take the chosen benchmarks through their rounds."""

import os
import platform
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import client, race
from .catalog import GENERAL, Benchmark, Kind
from .errors import BenchError
from .results import Result, Run
from .sides import Round, Side

# Which interpreter each side runs.
INTERPRETERS = {
    Side.OFF: "python",
    Side.CONTROL: "python",
    Side.PERF: "python",
    Side.PERF_JIT: "python",
    Side.SAMPLED_OFF: "python",
    Side.BASE: "base",
    Side.NO_FRAME_POINTERS: "base without frame pointers",
    Side.UPSTREAM_OFF: "upstream",
    Side.UPSTREAM_PERF: "upstream",
}
DESCRIBE = """\
import sys, sysconfig
words = sysconfig.get_config_var("CONFIG_ARGS").replace("'", "").split()
notable = "--enable-optimizations", "--with-lto", "--enable-shared"
print(sys.version.split()[0], *(w for w in words if w.startswith(notable)))
"""


@dataclass(frozen=True)
class Plan:
    interpreters: dict[str, Path]  # keyed by the values of INTERPRETERS
    benchmarks: list[Benchmark]
    rounds: int
    seconds: float
    cpu: int

    def pythons(self, benchmark: Benchmark) -> dict[Side, Path]:
        """Choose the sides that a benchmark needs, in a random order."""
        sides = set(Side)
        if benchmark.kind not in GENERAL:
            sides -= {Side.BASE, Side.NO_FRAME_POINTERS}
        if benchmark.kind is not Kind.SERVER:
            sides -= {Side.SAMPLED_OFF}
        return {
            side: self.interpreters[INTERPRETERS[side]]
            for side in random.sample(sorted(sides), len(sides))
            if INTERPRETERS[side] in self.interpreters
        }


def describe(python: Path) -> str:
    reply = subprocess.run(
        [python, "-I", "-c", DESCRIBE], capture_output=True, text=True
    )
    if reply.returncode or not reply.stdout:
        raise BenchError(f"{python} does not run Python: {reply.stderr}")
    return reply.stdout.strip()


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
    round = Round(
        plan.pythons(benchmark),
        plan.cpu,
        plan.seconds * benchmark.length,
        random.randrange(1, 2**32),
        work,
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
