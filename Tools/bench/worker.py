"""One side of one measurement, run by the interpreter under test.

The worker prepares its workload and announces that it is ready. It then reads
a deadline, repeats the workload's step until then, and prints the CPU seconds
that a step took.
"""

import importlib
import os
import resource
import sys
import time

from . import leftovers
from .workloads import Step

WARM_UP_SECONDS = 0.01


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_step(step: Step) -> float:
    try:
        start = cpu_seconds()
        step()
        return cpu_seconds() - start
    finally:
        leftovers.sweep()


def shuffle_heap() -> list[bytes]:
    """Take a random amount of each small size class.

    The kernel randomises pages but not offsets within them, and a lucky
    offset would otherwise favour the same side in every round.
    """
    return [
        bytes(size)
        for size, count in zip(range(2, 512, 16), os.urandom(32), strict=True)
        for _ in range(count)
    ]


def watch_lines() -> None:
    """Do the least that a line profiler on sys.monitoring would."""
    monitoring = vars(sys)["monitoring"]
    tool, event = monitoring.PROFILER_ID, monitoring.events.LINE
    monitoring.use_tool_id(tool, "bench")
    monitoring.register_callback(tool, event, lambda _code, _line: None)
    monitoring.set_events(tool, event)


def announce_ready(*details: int) -> None:
    active = getattr(sys, "is_stack_trampoline_active", lambda: False)()
    print("on" if active else "off", *details, flush=True)


def main(location: str, meter: str) -> None:
    _ballast = shuffle_heap()
    module, function = location.split(":")
    workloads = importlib.import_module(f".workloads.{module}", __package__)
    step: Step = getattr(workloads, function)()
    if "line_events" in sys._xoptions:
        watch_lines()
    spent = 0.0
    while meter == "time" and spent < WARM_UP_SECONDS:
        spent += time_step(step)

    announce_ready()
    deadline = float(input())
    if meter == "time":
        times = [time_step(step)]
        while time.monotonic() < deadline:
            times.append(time_step(step))
        print(sum(times) / len(times), flush=True)
    else:
        print(step(), flush=True)
    # Shutting down now would disturb the sides that are still on a step.
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
