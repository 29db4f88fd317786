"""Profile running processes and their workers."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from . import permissions, procfs
from .errors import Error
from .profile import Profile
from .progress import Progress
from .recorder import Settings
from .session import Session
from .switch import Switch, runtime_data


class _Switchboard(ExitStack):
    """Switches profiling on in a family of processes, and off again."""

    def __init__(self, targets: Sequence[int]) -> None:
        super().__init__()
        self.switched_any = False
        self._problems: dict[int, str] = {}
        self._targets = targets
        self._switches: dict[int, Switch] = {}

    @property
    def notes(self) -> list[str]:
        return list(self._problems.values())

    def turn_on(self, pid: int) -> bool:
        """Return False if it is too early: the interpreter is starting."""
        try:
            switch = self._open(pid)
            if switch and not switch.ready:
                return False
            if switch and switch.turn_on():
                self.switched_any = True
        except OSError as error:
            if procfs.is_alive(pid) and not _has_stubs(pid):
                problem = (
                    f"cannot switch profiling on in process {pid}: "
                    + permissions.explain_ptrace(pid, error)
                )
                if pid in self._targets:
                    raise Error(problem) from None
                self._problems[pid] = problem
        return True

    def restore(self, pids: Sequence[int]) -> None:
        """Parents go first, so that no new child inherits the request."""
        done: set[int] = set()
        for _ in range(2):
            for pid in procfs.families(pids):
                if pid not in done:
                    done.add(pid)
                    self._restore(pid)

    def forget(self, pid: int) -> None:
        if pid in self._switches:
            self._switches.pop(pid).close()

    def _restore(self, pid: int) -> None:
        try:
            if switch := self._open(pid):
                if switch.error:
                    self._problems[pid] = (
                        f"Process {pid} could not start profiling: "
                        f"{os.strerror(switch.error)}. It needs a writable "
                        "/tmp."
                    )
                switch.restore()
        except ProcessLookupError:
            pass
        except OSError as error:
            if pid in self._switches and procfs.is_alive(pid):
                self._problems[pid] = (
                    f"Profiling is still on in process {pid}: "
                    + permissions.explain_ptrace(pid, error)
                )

    def _open(self, pid: int) -> Switch | None:
        if pid not in self._switches and (data := runtime_data(pid)):
            self._switches[pid] = self.enter_context(Switch(pid, data))
        return self._switches.get(pid)


def _has_stubs(pid: int) -> bool:
    """Guess, without leave to read its memory, that a process profiles."""
    with suppress(OSError):
        inner_pid = procfs.status(pid)["NSpid"].split()[-1]
        names = (f"perf-{inner_pid}.map", f"jit-{inner_pid}.dump")
        return any(
            code.anonymous and code.executable for code in procfs.mappings(pid)
        ) and any(os.path.exists(f"/proc/{pid}/root/tmp/{n}") for n in names)
    return False


def _is_cpython_perf(pid: int) -> bool:
    try:
        return bool(runtime_data(pid))
    except OSError:
        return False


def _identify(pid: int) -> tuple[int, str]:
    """Return the process that an ID belongs to and its name, or refuse."""
    try:
        status = procfs.status(pid)
        pid, name = int(status["Tgid"]), status["Name"]
        if not procfs.is_alive(pid) or pid == os.getpid():
            raise ProcessLookupError
        if runtime_data(pid):
            return pid, f"{name} (process {pid})"
    except (FileNotFoundError, ProcessLookupError):
        raise Error(f"there is no running process {pid}") from None
    except PermissionError as error:
        reason = permissions.explain_ptrace(pid, error)
        raise Error(f"cannot inspect process {pid}: {reason}") from None
    advice = "run it on this Python to profile it"
    for child in filter(_is_cpython_perf, procfs.families([pid])):
        advice = f"its descendant {child} is, so try -p {child}"
        break
    raise Error(f"process {pid} ({name}) is not cpython-perf: {advice}")


@contextmanager
def attach(
    pids: Sequence[int], duration: float | None, settings: Settings
) -> Iterator[Profile]:
    """Profile until time is up, a signal comes, or the processes end."""
    targets = dict(map(_identify, pids))
    family = procfs.families(targets)
    ours = [p for p in family if os.access(f"/proc/{p}/root", os.F_OK)]
    with (
        Session(settings, ours) as session,
        _Switchboard(list(targets)) as switchboard,
    ):
        try:
            try:
                _record(session, switchboard, list(targets), duration)
                session.stop()
            finally:
                switchboard.restore(session.whereabouts.pids)
            profile = session.finish(", ".join(targets.values()))
            profile.notes += switchboard.notes
            profile.notes += [
                f"Process {pid} belongs to another user and is left out."
                for pid in family
                if pid not in ours and procfs.is_alive(pid)
            ]
            yield profile
        finally:
            if switchboard.switched_any:
                session.remove_files(session.whereabouts.pids, linger=False)


def _record(
    session: Session,
    switchboard: _Switchboard,
    targets: Sequence[int],
    duration: float | None,
) -> None:
    starting = {
        pid for pid in procfs.families(targets) if not switchboard.turn_on(pid)
    }
    session.begin()
    began = time.monotonic()
    with Progress() as progress:
        while session.recording and not session.stop_signal():
            elapsed = time.monotonic() - began
            if elapsed >= (duration or math.inf):
                break
            progress.show(
                f"Recording: {elapsed:.0f} s, {session.samples:,} samples. "
                "Ctrl-C stops."
            )
            session.step()
            while session.newcomers:
                pid = session.newcomers.pop()
                switchboard.forget(pid)
                starting.add(pid)
            starting = {p for p in starting if not switchboard.turn_on(p)}
