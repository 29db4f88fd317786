"""Follows threads that switch often, without keeping events open on them.

An open event adds microseconds to each of a thread's context switches. So such
a thread is polled instead: /proc gives its time fifty times a second, and an
event is opened for the length of each sample, which is called a snapshot.

No record tells what a polled thread starts or maps. Polling ends as soon as
/proc shows such a change, and waits for a second without any.
"""

import random
import re
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import NamedTuple

from ..host import procfs
from ..host.native import native
from ..model.accounts import FLEETING
from ..model.profile import SECOND
from ..target.collector import Collector
from ..target.processes import Process
from .coverage import Coverage
from .rate import SHORT_RUN, WINDOW, Load

# Switches in a second, from which events cost a thread more than polling it
# costs us.
_OFTEN = 2500
_MOST_POLLED = 16
# A snapshot delays the program, and ends at a certain point in its cycle. So
# each one begins a random time after the one before it began.
_GAP = 200_000, 700_000
# A step is disturbed if we had to wait this long for a CPU, or have a polled
# thread's. The program's own switches then decide when it is sampled.
_LATE = 300_000
_MOST_DISTURBED = 0.06  # the share of steps
_MEMORY = 50  # of that share, in steps
# Snapshots interrupt a thread, which is slow in a virtual machine. They may
# take this share of the elapsed time.
_BUDGET = 0.004
# Until a thread has run for longer than this, weights are barely corrected.
_PRIOR = 300_000_000
_STATUS = re.compile(
    rb"^(?:Vm(?:Exe|Lib)|Threads|(?:non)?voluntary_ctxt_switches):\s*(\d+)",
    re.MULTILINE,
)


class Seen(NamedTuple):
    sight: int
    time: int
    turns: list[bytes]  # as in a Look


class _Counters(NamedTuple):
    time: int
    running: int
    runnable: int  # waiting for a CPU
    sleeps: int
    preemptions: int

    @property
    def switches(self) -> int:
        return self.sleeps + self.preemptions


class _Outline(NamedTuple):
    """Differs after a thread has started anything, or has mapped code."""

    program: list[bytes]
    children: bytes
    code_and_threads: list[bytes]


class _Reading(NamedTuple):
    counters: _Counters
    outline: _Outline
    cpu: int
    turns: int


def _read(files: procfs.ThreadFiles) -> _Reading:
    *sizes, sleeps, preemptions = _STATUS.findall(files.read("status"))
    times, place = files.schedule(), files.place()
    return _Reading(
        _Counters(*times[:3], int(sleeps), int(preemptions)),
        _Outline(place.program, files.read("children"), sizes),
        place.cpu,
        times.turns,
    )


@dataclass
class _Polled:
    process: Process
    files: procfs.ThreadFiles
    # At the last poll.
    cpu: int
    turns: int
    outline: _Outline
    counters: _Counters  # up to which its time is accounted for
    surveyed: _Counters
    last_snapshot: int
    # Its CPU time, and the elapsed time that samples which were due stand for.
    # Their ratio corrects the weights.
    running: int = _PRIOR
    charged: int = _PRIOR
    # The wait that it was in at the last poll, and the least that it lasted.
    sight: int = 0
    wait_length: int = 0


class Poller:
    def __init__(
        self,
        collector: Collector,
        coverage: Coverage,
        rings: native.Rings,
        drain: Callable[[int], None],
    ) -> None:
        self.threads: dict[int, _Polled] = {}
        # Set when /proc may know of things that the collector does not.
        self.has_missed = False
        self._collector = collector
        self._coverage = coverage
        self._rings = rings
        self._drain = drain
        self._own = procfs.ThreadFiles("thread-self")
        self._works = True
        self._has_candidates = False
        self._stopped = self._own_wait = self._own_cpu = 0
        self._disturbed = 0.0
        self._snapshot_time = 0.0  # on average

    def note_step(self) -> None:
        """Call each time that the recorder wakes."""
        if not (self.threads or self._has_candidates):
            self._own_wait = 0
            return
        try:
            _, _, waited, turns = self._own.schedule()
            self._own_cpu = self._own.place().cpu
        except OSError:
            self._works = False
            return
        # Some kernels have the file, but do not count.
        self._works &= turns > 0
        is_late = 0 < self._own_wait < waited - _LATE
        self._own_wait = waited
        is_disturbed = is_late or any(
            thread.cpu == self._own_cpu for thread in self.threads.values()
        )
        self._disturbed += (is_disturbed - self._disturbed) / _MEMORY

    @property
    def _can_poll(self) -> bool:
        return self._works and self._disturbed < _MOST_DISTURBED

    def choose(self, loads: Iterable[Load], now: int) -> None:
        """Let go of the threads that are calm now, and take up others."""
        for tid, thread in list(self.threads.items()):
            old, new = thread.surveyed, thread.counters
            thread.surveyed = new
            load = Load(
                *(thread.process.pid, tid, new.time - old.time),
                new.switches - old.switches,
                new.running - old.running,
            )
            if not _is_worth_polling(load, leeway=2):
                self._release(tid, now)
        wanted = sorted(
            filter(_is_worth_polling, loads), key=lambda load: -load.switches
        )[: _MOST_POLLED - len(self.threads)]
        self._has_candidates = bool(wanted)
        if not self._own_wait:
            self.note_step()
        if wanted and self._can_poll and self._is_calm(now):
            self._take_up(wanted)

    def _is_calm(self, now: int) -> bool:
        return now > max(self._stopped, self._collector.last_birth) + SECOND

    def _take_up(self, loads: list[Load]) -> None:
        collector, live = self._collector, self._collector.processes.live
        if any(t.cpu == self._own_cpu for t in self._find(loads).values()):
            return
        if not self._coverage.ensure_own(live):
            self._stopped = collector.time
            return
        found = self._find(loads)
        # A thread that has just started may have inherited their events.
        now = time.monotonic_ns()
        self._drain(now)
        if not self._is_calm(now):
            return
        for tid, thread in found.items():
            self._coverage.pause(tid)
            collector.unwinder.end_thread(tid, thread.counters.time)
            self.threads[tid] = thread

    def _find(self, loads: list[Load]) -> dict[int, _Polled]:
        """Those of the threads that can be polled, as they are now."""
        live, found = self._collector.processes.live, {}
        for pid, tid, *_ in loads:
            files = procfs.ThreadFiles(f"{pid}/task/{tid}")
            with closing(files), suppress(OSError, KeyError):
                counters, outline, cpu, turns = _read(files)
                if outline.program:
                    found[tid] = _Polled(
                        *(live[pid], files, cpu, turns, outline),
                        *(counters, counters, counters.time),
                    )
        return found

    def poll(self, until: int) -> None:
        """Account for the threads' time up to now, but not past `until`."""
        for tid, thread in self.threads.items():
            self._poll(tid, thread, until)
        if self.has_missed or not self._can_poll:
            self.stop(until)

    def stop(self, until: int) -> None:
        """Give the threads their events back."""
        for tid in list(self.threads):
            self._stopped = time.monotonic_ns()
            self._release(tid, until)

    def close(self) -> None:
        """Call after stop()."""
        self._own.close()

    def look(
        self, tid: int, see: Callable[[procfs.ThreadFiles], Seen | None]
    ) -> None:
        """Call just after a poll.

        The few fleeting waits that are seen stand for all of them. So a wait
        counts as one only if it both began and ended within these moments.
        """
        thread = self.threads[tid]
        if seen := see(thread.files):
            before, after = thread.turns, thread.files.schedule().turns
            is_fleeting = before < int(seen.turns[0]) < after
            thread.sight = seen.sight
            thread.wait_length = 0 if is_fleeting else FLEETING

    def sample(self) -> None:
        start = time.monotonic_ns()
        for tid, thread in self.threads.items():
            elapsed = start - thread.last_snapshot
            if elapsed * _BUDGET > self._snapshot_time:
                thread.last_snapshot = start
                # Nothing can be said of a time in which we were suspended.
                self._snapshot(tid, thread, min(elapsed, WINDOW))
                start += random.randint(*_GAP)
                time.sleep(max(start - time.monotonic_ns(), 0) / SECOND)

    def _snapshot(self, tid: int, thread: _Polled, elapsed: int) -> None:
        weight = elapsed * thread.running // thread.charged
        before = time.monotonic_ns()
        try:
            if self._rings.snapshot(self._collector.unwinder, tid, weight):
                thread.charged += elapsed
        except ProcessLookupError:
            pass
        except OSError:
            self._works = False
        # The rest of a long one is our own work, or a wait for the thread.
        taken = min(time.monotonic_ns() - before, _GAP[0])
        self._snapshot_time += (taken - self._snapshot_time) / 8

    def _release(self, tid: int, until: int) -> None:
        thread = self.threads.pop(tid)
        pid = thread.process.pid
        has_events = self._coverage.resume(pid, tid)
        self._poll(tid, thread, until)
        thread.files.close()
        if has_events:
            self._collector.unwinder.add_thread(pid, tid, thread.counters.time)
        else:
            self.has_missed = True

    def _poll(self, tid: int, thread: _Polled, until: int) -> None:
        process, processes = thread.process, self._collector.processes
        try:
            counters, outline, thread.cpu, thread.turns = _read(thread.files)
        except OSError:
            self.has_missed = True
            return
        self._account(tid, thread, counters, until)
        if outline != thread.outline:
            self.has_missed = True
            is_replaced = outline.program not in (thread.outline.program, [])
            if is_replaced and processes.live.get(process.pid) is process:
                processes.replace(process.pid, counters.time)

    def _account(
        self, tid: int, thread: _Polled, new: _Counters, until: int
    ) -> None:
        old = thread.counters
        if until <= old.time:
            return
        share = min((until - old.time) / (new.time - old.time), 1)
        gain = _Counters(
            *(round((b - a) * share) for a, b in zip(old, new, strict=True))
        )
        thread.counters = _Counters(*map(sum, zip(old, gain, strict=True)))
        thread.running += gain.running
        # The wait for a CPU after a sleep is part of that sleep.
        switches = gain.switches
        woken = gain.runnable * gain.sleeps // max(switches, 1)
        preempted = gain.runnable - min(woken, gain.time)
        blocked = gain.time - gain.running - preempted
        collector = self._collector
        collector.on_totals(
            thread.process.pid, tid, gain.running, preempted, blocked, switches
        )
        if thread.sight and (switches or gain.running):
            span = old.time, old.time + thread.wait_length
            collector.add_wait(tid, thread.sight, span, max(gain.time, 1))
        elif thread.sight:
            span = old.time, thread.counters.time
            collector.add_wait(tid, thread.sight, span, interval=0)
        thread.sight = 0


def _is_worth_polling(load: Load, leeway: int = 1) -> bool:
    switches = load.switches * leeway
    return (
        switches * SECOND >= _OFTEN * load.elapsed
        and load.cpu < switches * SHORT_RUN
    )
