"""Chooses the running processes to record, and attaches to them."""

import os
import resource
from collections.abc import Sequence
from contextlib import suppress

from ..host import permissions, procfs
from ..model.errors import Error
from ..target.collector import Collector
from ..target.processes import Process
from .recorder import Recorder
from .settings import Settings


def use_all_descriptors() -> None:
    """Only for perfprof's own process, once it has started its children."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def identify(pid: int, collector: Collector) -> Process:
    """Return the process that an ID belongs to, or refuse.

    This reads the process's binaries, and none of its memory.
    """
    try:
        pid = int(procfs.status(pid)["Tgid"])
        if not procfs.is_alive(pid) or pid == os.getpid():
            raise ProcessLookupError
        os.stat(f"/proc/{pid}/root")
    except (FileNotFoundError, ProcessLookupError):
        raise Error(f"there is no running process {pid}") from None
    except PermissionError as error:
        reason = permissions.explain_ptrace(pid, error)
        raise Error(f"cannot inspect process {pid}: {reason}") from None
    process = collector.processes.adopt(pid)
    if process.runtime:
        return process
    advice = "run it on this Python to profile it"
    for child in procfs.families([pid]):
        if collector.processes.adopt(child).runtime:
            advice = f"its descendant {child} is, so try -p {child}"
            break
    raise Error(
        f"process {pid} ({process.command}) is not cpython-perf: {advice}"
    )


def attach(pids: Sequence[int], settings: Settings) -> tuple[Recorder, str]:
    """Return a recorder that has yet to begin, and its profiles' title."""
    use_all_descriptors()
    recorder = Recorder(settings)
    try:
        targets = {
            p.pid: p for p in (identify(n, recorder.collector) for n in pids)
        }
        # A process that profiles for its own sake keeps its files.
        recorder.removes_files = not any(
            p.names.paths for p in targets.values()
        )
        was_named = {pid for pid, p in targets.items() if p.generated}
        recorder.attach(targets)
        for pid, reason in recorder.switchboard.problems.items():
            if pid in targets and settings.mode == "wall":
                raise Error(f"cannot see the waits of process {pid}: {reason}")
            if pid in targets and pid not in was_named:
                raise Error(
                    f"cannot switch profiling on in process {pid}: {reason}"
                )
    except BaseException:
        recorder.close()
        raise
    title = ", ".join(
        f"{p.command} (process {pid})" for pid, p in targets.items()
    )
    return recorder, title
