"""Finds the Python callers of native code whose frames fill a whole sample."""

import time
from contextlib import suppress

from ..model import frames
from ..model.profile import Path
from ..target.collector import Collector

# After its last such sample: a preempted thread has none for some steps.
_WATCH_SECONDS = 1


class DistantCallers:
    """Such a thread is mostly in one long call. Its Python frames are read
    from the live process at each step, and samples get them if they were the
    same at the steps before and after."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._samples: list[tuple[Path, int, int, int, int]] = []
        self._before: dict[int, Path] = {}
        self._watched: dict[int, tuple[int, float]] = {}

    @property
    def is_needed(self) -> bool:
        return bool(self._before)

    def defer(
        self, path: Path, pid: int, tid: int, when: int, period: int
    ) -> bool:
        process = self._collector.processes.live.get(pid)
        if process is None or process.runtime is None:
            return False
        self._collector.thread(pid, tid)
        self._samples.append((path, pid, tid, when, period))
        return True

    def resolve(self) -> None:
        until = time.monotonic() + _WATCH_SECONDS
        self._watched = {
            tid: (pid, end)
            for tid, (pid, end) in self._watched.items()
            if time.monotonic() < end
        } | {tid: (pid, until) for _, pid, tid, _, _ in self._samples}
        now = {
            tid: self._read(pid, tid)
            for tid, (pid, _) in self._watched.items()
        }
        skipped = self._collector.table.number(frames.SKIPPED)
        for path, pid, tid, when, period in self._samples:
            if now[tid] and now[tid] == self._before.get(tid):
                path = (*now[tid], skipped, *path[1:])
            self._collector.add_sample(path, pid, tid, when, period)
        self._samples, self._before = [], now

    def _read(self, pid: int, tid: int) -> Path:
        process = self._collector.processes.live.get(pid)
        with suppress(OSError):
            if process and process.runtime:
                loops = process.runtime.loops(process.inner_tid(tid))
                outward = [frame for loop in loops for frame in loop.frames]
                return tuple(map(self._collector.number, reversed(outward)))
        return ()
