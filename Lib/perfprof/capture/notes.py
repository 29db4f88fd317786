"""What the reader of a live recording should know about how it went."""

import os
from collections.abc import Iterator
from contextlib import suppress

from ..model import frames
from ..model.profile import SECOND, Profile, State
from ..target import advice
from ..target.collector import Collector
from .events import Events


def on_sampling(
    profile: Profile, collector: Collector, events: Events
) -> Iterator[str]:
    unsampled = "is CPU time without samples"
    if collector.lost:
        unsampled += ", as they were dropped."
    elif events.sees_kernel:
        unsampled += ", in context switches and in short-lived threads."
    else:
        unsampled += (
            ": time in the kernel was not sampled. `python -m perfprof "
            "doctor` says how to allow it."
        )
    missed = sum(
        entry.weight
        for entry in profile.entries
        if profile.frames[profile.paths[entry.path][0]] == frames.UNSAMPLED
    )
    # A little is usual, while the rate adapts to short threads.
    is_much = missed > profile.weight(State.RUNNING) / 20
    more = {frames.UNSAMPLED: unsampled} if is_much else {}
    yield from advice.notes(profile, collector, events.stack_size, more)
    if profile.longest_period > profile.period:
        yield (
            "While threads switched often, they were sampled at as little as "
            f"{SECOND / profile.longest_period:.0f} Hz, to slow them less."
        )


def on_names(
    profile: Profile, collector: Collector, problems: dict[int, str]
) -> Iterator[str]:
    """`problems` says why a process could not be switched on."""
    for pid, reason in problems.items():
        has_lines = any(frame.line for frame in profile.frames)
        if frames.UNNAMED in profile.frames or not has_lines:
            yield (
                f"Process {pid} could not be asked for names and lines: "
                f"{reason}"
            )
    for process in collector.processes.live.values():
        with suppress(OSError):
            if process.runtime and (code := process.runtime.control().error):
                yield (
                    f"Process {process.pid} could not start profiling: "
                    f"{os.strerror(code % 4096)}. It needs executable memory."
                )
