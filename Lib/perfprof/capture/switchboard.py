"""Switches profiling on in a family of processes, and off again."""

import errno
import fcntl
import os
import resource
import time
from contextlib import closing, suppress

from ..host import permissions, procfs
from ..host.native import native
from ..target.files import open_regular
from ..target.processes import Process, Processes
from ..target.switch import Switch

# The files that processes write during this many seconds are kept for us.
_CLAIMED_SECONDS = 60


class Switchboard:
    def __init__(self, processes: Processes, request: int) -> None:
        # Why a process could not be switched.
        self.problems: dict[int, str] = {}
        self._processes = processes
        self._request = request
        self._held: dict[Process, Switch] = {}
        self._most_held = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4
        self._ledgers: list[int] = []

    @property
    def is_waiting(self) -> bool:
        return bool(self._processes.newcomers)

    def greet(self) -> None:
        """Ask each new interpreter, as soon as its data is mapped."""
        waiting, self._processes.newcomers = self._processes.newcomers, []
        for process in waiting:
            if self._processes.live.get(process.pid) is process:
                try:
                    self._turn_on(process)
                except OSError as error:
                    if error.errno in (errno.EAGAIN, errno.EIO):
                        self._processes.newcomers.append(process)
                    elif procfs.is_alive(process.pid):
                        reason = permissions.explain_ptrace(process.pid, error)
                        self.problems[process.pid] = reason

    def _turn_on(self, process: Process) -> None:
        assert process.runtime
        with closing(Switch(process.runtime)) as switch:
            switch.turn_on(self._request)
            process.requested_at = time.monotonic_ns()
            self._hold(process)

    def _hold(self, process: Process) -> None:
        """Tell other profilers that we are here."""
        has_room = len(self._held) < self._most_held
        if process.runtime and process not in self._held and has_room:
            self._held[process] = Switch(process.runtime)

    def refresh(self) -> None:
        """Call every second or so."""
        live = self._processes.live
        for process in [p for p in self._held if live.get(p.pid) is not p]:
            self._held.pop(process).close()
        for process in live.values():
            if process.requested_at is not None:
                with suppress(OSError):
                    self._hold(process)
        self._claim_new_files()

    def _claim_new_files(self) -> None:
        """Keep the runtime's clean-up from files that we have yet to read."""
        paths = set()
        for process in self._held:
            with suppress(OSError):
                owner = os.stat(f"/proc/{process.pid}").st_uid
                paths.add(
                    f"{process.root.prefix}/tmp/{native.LEDGER_PREFIX}{owner}"
                )
        # Closing any descriptor of a file ends a process's locks on it.
        self._release_files()
        for path in paths:
            if file := open_regular(path, follow=False):
                with file:
                    self._ledgers.append(os.dup(file.fileno()))
                with suppress(OSError):
                    flags = fcntl.LOCK_SH | fcntl.LOCK_NB
                    since = int(time.time()) - 2
                    fcntl.lockf(
                        self._ledgers[-1], flags, _CLAIMED_SECONDS, since
                    )

    def _release_files(self) -> None:
        while self._ledgers:
            os.close(self._ledgers.pop())

    def restore(self, done: set[Process]) -> bool:
        """Switch off those that are not in `done`; say if there were any.

        Parents come first, so that no new child inherits the request.
        """
        todo = [
            p
            for p in self._processes.live.values()
            if p.runtime and p not in done
        ]
        for process in todo:
            done.add(process)
            assert process.runtime
            with suppress(OSError):
                switch = self._held.pop(process, None) or Switch(
                    process.runtime
                )
                with closing(switch):
                    switch.restore()
        return bool(todo)

    def close(self) -> None:
        self._release_files()
        while self._held:
            self._held.popitem()[1].close()
