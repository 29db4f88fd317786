"""Hold all the threads of another process still for a moment."""

import errno
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from . import libc, procfs

_DETACH, _SEIZE, _INTERRUPT = 17, 0x4206, 0x4207
_ALL_CHILDREN = 0x40000000  # __WALL
_PATIENCE = 5.0


def while_stopped(pid: int, action: Callable[[], None]) -> None:
    """Run `action` while no thread of the process runs."""
    # The kernel lets go of a tracer's threads when the tracer ends, so a
    # thread of our own frees even those that never came to a stop.
    with ThreadPoolExecutor(1) as tracer:
        tracer.submit(_trace, pid, action).result()


def _trace(pid: int, action: Callable[[], None]) -> None:
    deadline = time.monotonic() + _PATIENCE
    seen: set[int] = set()
    signals: dict[int, int] = {}
    try:
        # Until a thread has stopped, it can start another.
        while new := set(procfs.threads(pid)) - seen:
            seen |= new
            running = set(filter(_interrupt, new))
            while running := {t for t in running if _runs(t, signals)}:
                if time.monotonic() > deadline:
                    raise OSError(errno.ETIME, "a thread of it is stuck")
                time.sleep(0.0002)
        action()
    finally:
        for thread, number in signals.items():
            with suppress(ProcessLookupError):
                libc.call("ptrace", _DETACH, thread, 0, number)


def _has_ended(thread: int) -> bool:
    try:
        return procfs.status(thread)["State"][0] in "ZX"
    except OSError:
        return True


def _interrupt(thread: int) -> bool:
    try:
        libc.call("ptrace", _SEIZE, thread, 0, 0)
        libc.call("ptrace", _INTERRUPT, thread, 0, 0)
    except OSError:
        if _has_ended(thread):
            return False
        raise
    return True


def _runs(thread: int, signals: dict[int, int]) -> bool:
    """Check on a thread. Once it stops, note the signal to hand back."""
    try:
        found, status = os.waitpid(thread, _ALL_CHILDREN | os.WNOHANG)
    except ChildProcessError:
        return False
    if found and os.WIFSTOPPED(status):
        is_event = status >> 16
        signals[thread] = 0 if is_event else os.WSTOPSIG(status)
    return not found
