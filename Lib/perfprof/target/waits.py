"""Looks at a thread that is not running: where it stands, and what for.

/proc gives its system call and its stack pointer, and its stack is read as it
lies. Nothing is stopped, so a look counts only if the thread stayed put.
"""

import os
import time
from contextlib import closing, suppress
from typing import NamedTuple

from ..host import procfs
from ..host.native import native
from ..model import frames, idleness
from ..model.frames import Frame
from ..model.profile import Path, State
from .collector import Collector, Sight
from .processes import Process

_FIRST_READ, _SECOND_READ = 24 << 10, 1 << 20
# Counts a thread's turns on a CPU. Without it, a file that stays the same.
_SCHEDULE = "schedstat" if os.path.exists("/proc/self/schedstat") else "comm"
_CALL_NAMES = {number: name for name, number in native.SYSTEM_CALLS.items()}
_WAITS = {
    **dict.fromkeys(
        ("futex", "flock", "fcntl", "semop", "semtimedop"), frames.WAIT_LOCK
    ),
    **dict.fromkeys(("nanosleep", "clock_nanosleep"), frames.SLEEP),
    **dict.fromkeys(("wait4", "waitid", "vfork", "clone"), frames.WAIT_CHILD),
    **dict.fromkeys(
        ("pause", "rt_sigtimedwait", "rt_sigsuspend"), frames.WAIT_SIGNAL
    ),
    "restart_syscall": frames.WAIT_OTHER,
}
_OUTSIDE_A_CALL = Frame(frames.Kind.WAIT, "[waiting: page fault, or stopped]")
_MOST_CACHED = 50_000


class Look(NamedTuple):
    path: Path
    wait: Frame
    time: int  # at which the thread was waiting
    turns: list[bytes]  # the same for all looks at one wait


def _wait_in(process: Process, number: int, first_argument: int) -> Frame:
    name = _CALL_NAMES.get(number)
    if name == "futex" and process.runtime:
        with suppress(OSError):
            if process.runtime.is_in_gil(first_argument):
                return frames.WAIT_GIL
    # Waiting on no descriptors is an old way to sleep.
    if name in ("select", "pselect6") and first_argument == 0:
        return frames.SLEEP
    if name is not None:
        return _WAITS.get(name) or frames.wait_for_io(name)
    if number < 0:
        return _OUTSIDE_A_CALL
    return Frame(frames.Kind.WAIT, f"[waiting in system call {number}]")


def look(
    collector: Collector,
    process: Process,
    tid: int,
    files: procfs.ThreadFiles | None = None,
) -> Look | None:
    """Return None if the thread is running. May raise OSError."""
    pid = process.pid
    if files is None:
        with closing(procfs.ThreadFiles(f"{pid}/task/{tid}")) as files:
            return look(collector, process, tid, files)
    before, call = files.read(_SCHEDULE), files.read("syscall")
    words = call.split()
    if len(words) < 3:
        return None
    turns = before.split()[2:]
    when = time.monotonic_ns()
    sp, pc = int(words[-2], 16), int(words[-1], 16)
    for size in _FIRST_READ, _SECOND_READ:
        stack = native.read_memory(pid, sp, size)
        # After another turn on a CPU, it may be in the same call again.
        if files.read(_SCHEDULE).split()[2:] != turns:
            return None
        number = collector.unwinder.unwind_stopped(pid, tid, pc, sp, stack)
        path = collector.path_of(number, pid)
        if path[0] != native.FRAME_CUT_SHORT or len(stack) < size:
            break
    if files.read("syscall") != call:
        return None
    wait = _wait_in(process, int(words[0]), int(words[1], 16))
    return Look(path, wait, when, turns)


class Sights:
    """Turns looks into what a profile holds."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._known: dict[tuple[Path, Frame], tuple[Path, State]] = {}

    def of(self, found: Look, process: Process) -> Sight:
        key = found.path, found.wait
        if key not in self._known:
            if len(self._known) >= _MOST_CACHED:
                self._known.clear()
            table = self._collector.table
            stack = [table.frames[number] for number in found.path]
            is_idle = idleness.is_idle(stack, found.wait)
            last = table.number(frames.IDLE if is_idle else found.wait)
            state = State.IDLE if is_idle else State.WAITING
            self._known[key] = (*found.path, last), state
        holder = self._holder(process) if found.wait == frames.WAIT_GIL else -1
        return (*self._known[key], holder)

    def _holder(self, process: Process) -> int:
        """The innermost Python frame of the thread that has the GIL."""
        with suppress(OSError):
            if process.runtime and (tid := process.runtime.gil_holder()):
                for loop in process.runtime.loops(tid, most=2):
                    for frame in loop.frames:
                        return self._collector.number(frame)
        return -1
