"""Puts the kernel's events on the threads of a family of processes."""

import errno
import resource
from collections.abc import Collection
from contextlib import suppress

from ..host import procfs
from ..host.native import native
from ..model.errors import Error
from .events import explain

_ROUNDS = 3
# Opening more events would keep the samples waiting until some are dropped.
_MOST_RENEWED = 4096


class Coverage:
    """A thread has events of its own, or those that it has inherited."""

    def __init__(self, rings: native.Rings) -> None:
        # The threads that have their own.
        self.attached: set[int] = set()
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
        """Return the processes that are sampled, descendants included.

        A thread that starts meanwhile may be missed by one round, so there are
        several. One that is sampled twice still counts once.
        """
        tried: set[int] = set()
        pids: dict[int, None] = {}
        for _ in range(_ROUNDS):
            before = len(tried)
            for pid in procfs.families(targets):
                if self._attach_threads(pid, tried, pid in targets):
                    pids[pid] = None
            if len(tried) == before:
                break
        self.attached |= tried
        return list(pids)

    def renew(self, targets: Collection[int], threads: int) -> None:
        """Give every thread events of its own, or else leave all as it is.

        The period of an inherited event cannot be changed.
        """
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        needed = threads * (len(self._rings.descriptors()) + 1)
        if needed > min(limit // 4, _MOST_RENEWED):
            return
        old = self._rings.event_count()
        try:
            self.attach(targets)
        except (Error, OSError):
            self._rings.detach(old, self._rings.event_count())
        else:
            self._rings.detach(0, old)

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
            self.denied[pid] = (
                f"Process {pid} is left out: {explain(error, pid)}"
            )
            return False
        return True
