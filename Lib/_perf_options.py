"""What subprocess passes on to the workers of multiprocessing."""

import sys


def inherited() -> list[str]:
    """Return the arguments that repeat this process's -X perf options."""
    arguments: list[str] = []
    for name, value in sys._xoptions.items():
        if name in ("perf", "perf_jit", "perf_lines", "perf_tasks"):
            arguments += "-X", name if value is True else f"{name}={value}"
    return arguments
