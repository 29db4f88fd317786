"""Puts the kernel's events on the threads of a family of processes."""

import errno
import resource
from collections.abc import Collection, Mapping
from contextlib import suppress

from ..host import procfs
from ..host.native import native
from ..model.errors import Error
from ..target.processes import Process
from .events import explain

_ROUNDS = 3
# Opening more events would keep the samples waiting until some are dropped.
_MOST_RENEWED = 4096


class Coverage:
    """A thread has events of its own, or those that it has inherited."""

    def __init__(self, rings: native.Rings) -> None:
        # The threads that have their own.
        self.attached: set[int] = set()
        # Those that are to have none for now.
        self._paused: set[int] = set()
        # Why a process is left out.
        self.denied: dict[int, str] = {}
        self._rings = rings

    def attach_at_exec(self, pid: int) -> None:
        try:
            self._rings.attach(pid, True)
        except OSError as error:
            raise Error(explain(error, pid)) from None
        self.attached.add(pid)

    def attach(self, targets: Collection[int]) -> list[int]:
        """Return the processes that are sampled, descendants included."""
        return self._attach_families(targets, set(), must_work=targets)

    def complete(self, processes: Mapping[int, Process]) -> None:
        """Attach to the threads and descendants that are not known yet."""
        known = {tid for p in processes.values() for tid in p.threads}
        try:
            self._attach_families(processes, known, must_work=())
        except Error as error:
            self.denied[0] = f"Some threads are left out: {error}"

    def ensure_own(self, processes: Mapping[int, Process]) -> bool:
        """Give every thread events of its own, or else leave all as it is.

        An inherited event can neither be closed nor have its period changed.
        """
        threads = {tid for p in processes.values() for tid in p.threads}
        needed = len(threads) * (len(self._rings.descriptors()) + 1)
        old = self._rings.event_count()
        # Those of threads that have ended must not pile up.
        if threads - self._paused <= self.attached and old <= 2 * needed:
            return True
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if needed > min(limit // 4, _MOST_RENEWED):
            return False
        try:
            self.attach(processes)
        except (Error, OSError):
            self._rings.detach(old, self._rings.event_count())
            return False
        self._rings.detach(0, old)
        return True

    def pause(self, tid: int) -> None:
        """Close a thread's events, which no other thread may depend on."""
        self._paused.add(tid)
        self.attached.discard(tid)
        self._rings.detach(0, self._rings.event_count(), tid)

    def resume(self, pid: int, tid: int) -> bool:
        """Say if the thread has its events again."""
        self._paused.discard(tid)
        try:
            self._rings.attach(tid, False)
        except OSError as error:
            if error.errno != errno.ESRCH and procfs.is_alive(pid):
                self._deny(pid, error)
            return False
        self.attached.add(tid)
        return True

    def _attach_families(
        self,
        pids: Collection[int],
        known: set[int],
        must_work: Collection[int],
    ) -> list[int]:
        """A thread that starts meanwhile may be missed by one round, so there
        are several. One that is sampled twice still counts once."""
        skipped = known | self._paused
        tried = set(skipped)
        found: dict[int, None] = {}
        for _ in range(_ROUNDS):
            before = len(tried)
            for pid in procfs.families(pids):
                if self._attach_threads(pid, tried, pid in must_work):
                    found[pid] = None
            if len(tried) == before:
                break
        self.attached |= tried - skipped
        return list(found)

    def _deny(self, pid: int, error: OSError) -> None:
        self.denied[pid] = f"Process {pid} is left out: {explain(error, pid)}"

    def _attach_threads(
        self, pid: int, tried: set[int], is_target: bool
    ) -> bool:
        try:
            for tid in set(procfs.threads(pid)) - tried:
                tried.add(tid)
                with suppress(ProcessLookupError):
                    self._rings.attach(tid, False)
        except (FileNotFoundError, ProcessLookupError):
            return False
        except OSError as error:
            if error.errno != errno.EMFILE and not procfs.is_alive(pid):
                return False
            if is_target or not isinstance(error, PermissionError):
                raise Error(explain(error, pid)) from None
            self._deny(pid, error)
            return False
        return True
