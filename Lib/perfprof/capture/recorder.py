"""Records live processes, unwinding the samples as they are taken."""

import functools
import select
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from ..host import permissions, procfs
from ..model.profile import SECOND, Profile
from ..target import waits
from ..target.collector import Collector
from ..target.files import Root
from ..target.processes import Process
from ..target.switch import request_for
from . import notes
from .callers import DistantCallers
from .coverage import Coverage
from .events import open_events
from .polling import Poller, Seen
from .rate import WINDOW, Load, Rate
from .settings import Settings
from .switchboard import Switchboard

_MS = 1_000_000
# How long a step waits: mostly, and while processes or threads come and go.
_CALM_STEP, _BUSY_STEP = 40 * _MS, 8 * _MS
_BUSY_FOR = 300 * _MS
# Records are read this late, so that a forked child has written its names.
_LAG = 5 * _MS
# Between looks at waits: mostly, and while threads are polled. Each look slows
# a polled thread.
_LOOK_INTERVAL, _POLL_INTERVAL = 10 * _MS, 20 * _MS
_MOST_LOOKS = 48
_HOUSEKEEPING = 500 * _MS
_NAMING = 40 * _MS
NEVER = 2**63


class Recorder:
    """Times are on CLOCK_MONOTONIC, in nanoseconds."""

    def __init__(self, settings: Settings, *, switch_on: bool = True) -> None:
        self.settings = settings
        self.notes: list[str] = []
        # Whether to delete a process's map once it has ended.
        self.removes_files = False
        period = SECOND // settings.frequency
        self.collector = collector = Collector(period, settings.lines)
        self.processes = collector.processes
        self.processes.on_end = self._on_end
        self._events = open_events(settings)
        self._coverage = Coverage(self._events.rings)
        collector.attached = self._coverage.attached
        self._poll = select.poll()
        for descriptor in self._events.rings.descriptors():
            self._poll.register(descriptor, select.POLLIN)
        request = request_for(settings.lines, settings.tasks)
        self.switchboard = Switchboard(self.processes, request)
        self._switch_on = switch_on
        self._rate = Rate(period)
        self._period = period
        self._poller = Poller(
            collector, self._coverage, self._events.rings, self._drain
        )
        self._callers = DistantCallers(collector)
        collector.defer = self._callers.defer
        self._sights = waits.Sights(collector)
        self.set_mode(settings.mode)
        self._end = NEVER
        self._start = self._busy_until = self._next_look = 0
        self._next_housekeeping = self._next_naming = self._surveyed = 0
        self._population = self._lost = self._turn = self._named = 0
        self._gone: deque[tuple[int, Process, set[int]]] = deque()
        self._roots: set[Root] = set()
        self._began = time.time()
        self._denied = self._coverage.denied

    def set_mode(self, mode: str) -> None:
        self.settings = self.settings._replace(mode=mode)
        self.collector.look_interval = _LOOK_INTERVAL if mode == "wall" else 0

    def wake_for(self, descriptor: int) -> None:
        """Have step() return as soon as this can be read."""
        self._poll.register(descriptor, select.POLLIN)

    def attach_at_exec(self, pid: int) -> None:
        self._coverage.attach_at_exec(pid)
        self.processes.get(pid)

    def attach(self, targets: Iterable[int]) -> None:
        """Sample these processes and their descendants, now and to come."""
        pids = self._coverage.attach(list(targets))
        self._drain(time.monotonic_ns())
        for pid in pids:
            self._adopt(pid)
        if self._switch_on:
            self.switchboard.greet()

    def _adopt(self, pid: int) -> None:
        process = self.processes.adopt(pid)
        try:
            alive = set(procfs.threads(pid) if procfs.is_alive(pid) else ())
        except OSError:
            alive = set()
        now = time.monotonic_ns()
        for tid in alive:
            self.collector.unwinder.add_thread(pid, tid, self.collector.time)
        # Their last records may still be unread.
        self._gone.append((now, process, process.threads - alive))

    def _end_the_gone(self) -> None:
        """End the threads whose exit no record has told of."""
        while self._gone and self._gone[0][0] <= self.collector.time:
            when, process, tids = self._gone.popleft()
            for tid in tids & process.threads:
                self.collector.unwinder.end_thread(tid, when)
                self.collector.close_account(tid, when)
                process.forget_thread(tid)
            is_known = self.processes.live.get(process.pid) is process
            if is_known and not process.threads:
                self.processes.end(process.pid, when)

    def begin(self, start: int, end: int = NEVER) -> None:
        self._start = self.collector.start = self.collector.time = start
        self._busy_until, self._surveyed = start + _BUSY_FOR, start
        self.collector.clocks.begin(self.processes.live)
        self.set_end(end)

    def set_end(self, end: int) -> None:
        self._end = end
        self.collector.unwinder.set_window(self._start, end)

    def before_reaping(self, pid: int) -> None:
        if time.monotonic_ns() < self._end:
            self.collector.clocks.read(pid)

    def step(self, until: int = NEVER) -> None:
        """Wait a moment, and read what has happened, but not past `until`."""
        now = time.monotonic_ns()
        is_busy = now < self._busy_until or self._callers.is_needed
        wake = now + (_BUSY_STEP if is_busy else _CALM_STEP)
        if self.switchboard.is_waiting and self._switch_on:
            wake = now + _MS
        has_beat = self.collector.look_interval or self._poller.threads
        if has_beat:
            wake = min(wake, self._next_look)
        self._poll.poll(max(min(wake, until + _LAG) - now, 0) / _MS)
        now = time.monotonic_ns()
        self._drain(min(now - _LAG, until))
        if self._switch_on and self.switchboard.is_waiting:
            self.switchboard.greet()
        self._poller.note_step()
        if has_beat and now >= self._next_look:
            self._beat(now, until)
        self._keep_house(now, until)

    def _beat(self, now: int, until: int) -> None:
        poller = self._poller
        poller.poll(min(until, self._end))
        interval = _POLL_INTERVAL if poller.threads else _LOOK_INTERVAL
        # An even beat could fall in step with the program's own.
        self._next_look = now + interval // 2 + now * 7919 % (interval - _MS)
        if self.collector.look_interval:
            self.collector.look_interval = interval
            self._look(_MOST_LOOKS, until)
        if now < until:
            poller.sample()

    def _drain(self, until: int) -> None:
        self._events.rings.drain(self.collector.unwinder, max(until, 0))
        self.collector.time = max(until, self.collector.time)
        self._callers.resolve()
        self._end_the_gone()

    def _see(
        self,
        process: Process,
        tid: int,
        until: int,
        files: procfs.ThreadFiles | None = None,
    ) -> Seen | None:
        collector = self.collector
        found = waits.look(collector, process, tid, files)
        if found and collector.gaps.has_gap(found.path):
            # The record of a mapping that it needs may still be unread.
            self._drain(min(found.time, until))
            if self.processes.live.get(process.pid) is not process:
                return None
            again = waits.look(collector, process, tid, files)
            found = again if again and again.turns == found.turns else None
        if found is None:
            return None
        collector.thread(process.pid, tid)
        sight = collector.sight_number(self._sights.of(found, process))
        return Seen(sight, min(found.time, self._end), found.turns)

    def _look(self, most: int, until: int) -> None:
        collector = self.collector
        unseen = collector.unwinder.unseen_threads()
        if len(unseen) > most:
            self._turn = (self._turn + most) % len(unseen)
            unseen = (unseen[self._turn :] + unseen)[:most]
        polled = self._poller.threads
        first = [(thread.process.pid, tid) for tid, thread in polled.items()]
        for pid, tid in first + unseen:
            if (process := self.processes.live.get(pid)) is None:
                continue
            see = functools.partial(self._see, process, tid, until)
            try:
                if tid in polled:
                    self._poller.look(tid, see)
                elif seen := see():
                    collector.unwinder.set_sight(tid, seen.sight, seen.time)
            except PermissionError as error:
                if pid not in self._denied and procfs.is_alive(pid):
                    self._denied[pid] = (
                        f"The waits of process {pid} cannot be seen: "
                        + permissions.explain_ptrace(pid, error)
                    )
            except OSError:
                pass  # it has ended

    def _keep_house(self, now: int, until: int) -> None:
        collector = self.collector
        if self._surveyed + WINDOW < now < until:
            self._survey(now)
        self._adapt_rate(now)
        population = len(collector.builder.accounts)
        if population != self._population:
            self._population, self._busy_until = population, now + _BUSY_FOR
        if collector.lost != self._lost or self._poller.has_missed:
            self._lost = collector.lost
            self._catch_up(until)
        if now >= self._next_housekeeping:
            self._next_housekeeping = now + _HOUSEKEEPING
            self.processes.refresh_names()
            self.switchboard.refresh()
            self._name_threads(0)
        elif self._named < population and now >= self._next_naming:
            self._next_naming = now + _NAMING
            self._name_threads(self._named)

    def _survey(self, now: int) -> None:
        """Make the threads that switch often pay less for it."""
        live = self.processes.live
        loads = [
            Load(pid, tid, now - self._surveyed, switches, cpu)
            for pid, tid, switches, cpu in self.collector.unwinder.take_loads()
        ]
        self._surveyed = now
        self._poller.choose(loads, now)
        polled = self._poller.threads
        loads = [load for load in loads if load.tid not in polled]
        threads = sum(len(process.threads) for process in live.values())
        self._rate.begin_window(loads, threads, now)

    def _adapt_rate(self, now: int) -> None:
        collector, rate = self.collector, self._rate
        rate.update(collector.lifetimes, now)
        collector.lifetimes.clear()
        if rate.period != self._period:
            self._period = rate.period
            self._events.rings.set_period(rate.period)
            collector.set_period(rate.period)
            # A raised rate is for the threads that are yet to start.
            if not rate.is_raised:
                self._coverage.ensure_own(self.processes.live)

    def _catch_up(self, until: int) -> None:
        """Records that were lost, or never written, may have told of forks,
        mappings and exits."""
        poller = self._poller
        poller.stop(min(until, self._end))
        if poller.has_missed:
            poller.has_missed = False
            self._drain(min(time.monotonic_ns(), until))
            self._coverage.complete(self.processes.live)
        known = list(self.processes.live)
        for pid in dict.fromkeys(known + procfs.families(known)):
            if pid not in self._denied:
                self._adopt(pid)

    def _name_threads(self, first_new: int) -> None:
        """Name the threads from that account on, or given 0, the live ones."""
        accounts = self.collector.builder.accounts
        numbers = {*range(self._named, len(accounts))}
        if first_new == 0:
            numbers.update(self.collector.threads.values())
        self._named = len(accounts)
        tables: dict[int, dict[int, str]] = {}
        for account in (accounts[number] for number in numbers):
            pid, tid, _ = account.thread
            if (process := self.processes.live.get(pid)) is None:
                continue
            with suppress(OSError):
                if process.runtime and pid not in tables:
                    tables[pid] = {}
                    tables[pid] = process.runtime.thread_names()
                is_main = process.runtime and tid == pid
                # The table has lost a thread that has just ended.
                usual = "MainThread" if is_main else account.thread.name
                name = tables.get(pid, {}).get(process.inner_tid(tid), usual)
                name = name if process.runtime else process.command
                account.thread = account.thread._replace(name=name)

    def _on_end(self, process: Process) -> None:
        self._remember(process)
        if self.removes_files:
            process.names.remove_files()

    def _remember(self, process: Process) -> None:
        if process.runtime:
            self._roots.add(process.root)
            self._began = min(self._began, process.began)

    def take(self, title: str, end: int) -> Profile:
        """Return the profile up to a time that has passed, and go on."""
        from ..target.sources import add_sources

        collector = self.collector
        self._drain(end)
        self._poller.poll(end)
        if collector.look_interval:
            self._look(NEVER, end)
        self._name_threads(0)
        profile = collector.take(title, end, self.settings.mode)
        since = time.monotonic_ns() - end + profile.duration
        profile.started = time.time_ns() - since
        profile.notes = [
            *notes.on_sampling(profile, collector, self._events),
            *notes.on_names(profile, collector, self.switchboard.problems),
            *self._denied.values(),
            *self.notes,
        ]
        for process in self.processes.live.values():
            self._remember(process)
        roots = sorted(self._roots, key=lambda root: root.prefix, reverse=True)
        add_sources(profile, roots, self._began)
        self._roots.clear()
        collector.lost = self._lost = self._named = 0
        return profile

    def finish(self, title: str, end: int) -> Profile:
        """Return the last profile, and leave the processes as they were."""
        self.set_end(min(end, self._end))
        # Later records may own up to lost ones.
        self._drain(time.monotonic_ns())
        try:
            return self.take(title, self._end)
        finally:
            self.close()

    def close(self) -> None:
        """May be called more than once."""
        done: set[Process] = set()
        if self._poller.threads or self._poller.has_missed:
            self._catch_up(self._end)
        for _ in range(10 if self._switch_on else 0):
            self._drain(time.monotonic_ns())
            if not self.switchboard.restore(done):
                break
        self._switch_on = False
        self.switchboard.close()
        self._poller.close()
        for descriptor in self._events.rings.descriptors():
            self._poll.unregister(descriptor)
        self._events.rings.stop()
