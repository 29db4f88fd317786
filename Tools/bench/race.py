"""Run one workload on all sides at once.

Sides that share a core take turns every few milliseconds, so whatever slows
the machine slows them alike, and the ratio of their CPU times holds steady.
"""

import time

from .catalog import Benchmark, Kind
from .errors import BenchError
from .sides import Round, Side, running


def measure(benchmark: Benchmark, round: Round) -> dict[Side, float]:
    """Return each side's cost per operation."""
    arguments = f"{__package__}.worker", benchmark.location, benchmark.meter
    with running(round, *arguments) as processes:
        ready = []
        for process in processes:
            try:
                process.wait_until_ready()
                ready.append(process)
            except BenchError:
                # Upstream recurses in C, and so runs out of stack.
                too_deep = benchmark.kind is Kind.DEPTH
                if not (too_deep and process.side is Side.UPSTREAM_PERF):
                    raise
        deadline = time.monotonic() + round.seconds
        for process in ready:
            process.send(repr(deadline))
        return {
            process.side: float(process.receive(round.seconds))
            / benchmark.operations
            for process in ready
        }
