"""Says where each thread of a process stands, and changes nothing there."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..host import permissions, procfs
from ..model.errors import Error
from ..model.frames import EVAL_LOOP, NATIVE, Frame, Kind
from ..model.profile import SECOND, Thread
from ..model.views import VIEWS
from ..target import waits
from ..target.collector import Collector
from ..target.processes import Process
from .attach import identify, use_all_descriptors
from .recorder import Recorder
from .settings import Settings

_SAMPLING_TIME = SECOND // 20


class ThreadDump(NamedTuple):
    thread: Thread
    wait: Frame | None  # None if it is running
    holds_gil: bool
    frames: list[Frame]  # outermost first


class ProcessDump(NamedTuple):
    pid: int
    command: str
    threads: list[ThreadDump]


def dump(pids: Sequence[int]) -> list[ProcessDump]:
    """Dump these processes, and the interpreters among their descendants."""
    collector = Collector(SECOND)
    targets = [identify(pid, collector).pid for pid in pids]
    dumps = []
    for pid in procfs.families(targets):
        process = collector.processes.adopt(pid)
        try:
            if process.runtime:
                dumps.append(_dump_process(collector, process))
        except OSError as error:
            if pid in targets:
                reason = permissions.explain_ptrace(pid, error)
                raise Error(
                    f"cannot inspect process {pid}: {reason}"
                ) from None
    if any(t.wait is None for process in dumps for t in process.threads):
        # Without leave to sample, running threads show their Python frames.
        with suppress(Error):
            _add_running_code(targets, dumps)
    return dumps


def _dump_process(collector: Collector, process: Process) -> ProcessDump:
    runtime = process.runtime
    assert runtime
    names, holder = runtime.thread_names(), runtime.gil_holder()
    threads = []
    for tid in sorted(process.threads):
        with suppress(FileNotFoundError, ProcessLookupError):
            inner = process.inner_tid(tid)
            found = waits.look(collector, process, tid)
            frames: list[Frame] = []
            # A running thread's frames may change under every attempt.
            with suppress(BlockingIOError):
                frames = [
                    f for loop in runtime.loops(inner) for f in loop.frames
                ]
            frames.reverse()
            if found:
                frames += _native_tail(
                    [collector.table.frames[n] for n in found.path]
                )
            usual = procfs.status(f"{process.pid}/task/{tid}")["Name"]
            name = names.get(
                inner, "MainThread" if tid == process.pid else usual
            )
            thread = Thread(process.pid, tid, name)
            wait = found.wait if found else None
            threads.append(ThreadDump(thread, wait, inner == holder, frames))
    return ProcessDump(process.pid, process.command, threads)


def _native_tail(stack: list[Frame]) -> list[Frame]:
    """The native frames that matter, below the innermost Python code."""
    loops = [n for n, frame in enumerate(stack) if frame.name == EVAL_LOOP]
    return [
        frame
        for frame in stack[max(loops, default=0) :]
        if frame.kind in NATIVE - {Kind.KERNEL} and VIEWS["default"](frame)
    ]


def _add_running_code(targets: list[int], dumps: list[ProcessDump]) -> None:
    """Add the native frames that all of a thread's next samples agree on."""
    use_all_descriptors()
    recorder = Recorder(Settings(), switch_on=False)
    try:
        recorder.attach(targets)
        start = time.monotonic_ns()
        recorder.begin(start)
        while time.monotonic_ns() < start + _SAMPLING_TIME:
            recorder.step()
        profile = recorder.finish("", time.monotonic_ns())
    finally:
        recorder.close()
    tails: dict[int, list[list[Frame]]] = {}
    for entry in profile.entries:
        stack = [
            profile.frames[number] for number in profile.paths[entry.path]
        ]
        if len(stack) > 1:
            tid = profile.threads[entry.thread].tid
            tails.setdefault(tid, []).append(_native_tail(stack))
    for found in (
        t for process in dumps for t in process.threads if not t.wait
    ):
        for level in zip(*tails.get(found.thread.tid, []), strict=False):
            if len(set(level)) > 1:
                break
            found.frames.append(level[0])
