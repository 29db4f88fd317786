"""The CPU time of whole processes, as the kernel counts it.

That is more than lies between the records of their context switches: it has
the switches themselves, and the last moments of each thread.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from ..host import procfs


class Clocks:
    def __init__(self) -> None:
        # A process that is missing here has started since.
        self._last: dict[int, int] = {}
        self._used: Counter[int] = Counter()

    def begin(self, pids: Iterable[int]) -> None:
        for pid in pids:
            self.read(pid)
        self._used.clear()

    def read(self, pid: int) -> None:
        """Works until the process has been reaped."""
        with suppress(OSError):
            total = procfs.cpu_time(pid)
            self._used[pid] += total - self._last.get(pid, 0)
            self._last[pid] = total

    def take(self, threads: dict[int, int], end: int) -> Counter[int]:
        """Return what each process has surely used up to a time that has
        passed, given the number of threads of those that are alive."""
        for pid, count in threads.items():
            self.read(pid)
            most_running = min(count, os.cpu_count() or 1)
            self._used[pid] -= (time.monotonic_ns() - end) * most_running
        self._last = {pid: self._last.get(pid, 0) for pid in threads}
        used, self._used = self._used, Counter()
        return used
