"""Records live processes, unwinding the samples as they are taken."""

import os
import select
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from ..host import permissions, procfs
from ..model import frames
from ..model.profile import SECOND, Profile, State
from ..target import advice, waits
from ..target.collector import Collector
from ..target.files import Root
from ..target.processes import Process
from ..target.switch import request_for
from .callers import DistantCallers
from .coverage import Coverage
from .events import open_events
from .rate import Activity, Rate
from .settings import Settings
from .switchboard import Switchboard

_MS = 1_000_000
# How long a step waits: mostly, and while processes or threads come and go.
_CALM_STEP, _BUSY_STEP = 40 * _MS, 8 * _MS
_BUSY_FOR = 300 * _MS
# Records are read this late, so that a forked child has written its names.
_LAG = 5 * _MS
_LOOK_INTERVAL = 10 * _MS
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
        self._callers = DistantCallers(collector)
        collector.defer = self._callers.defer
        self._sights = waits.Sights(collector)
        self.set_mode(settings.mode)
        self._end = NEVER
        self._start = self._busy_until = self._next_look = 0
        self._next_housekeeping = self._next_naming = 0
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
                process.forget_thread(tid)
            is_known = self.processes.live.get(process.pid) is process
            if is_known and not process.threads:
                self.processes.end(process.pid, when)

    def begin(self, start: int, end: int = NEVER) -> None:
        self._start = self.collector.start = self.collector.time = start
        self._busy_until = start + _BUSY_FOR
        self.set_end(end)

    def set_end(self, end: int) -> None:
        self._end = end
        self.collector.unwinder.set_window(self._start, end)

    def step(self, until: int = NEVER) -> None:
        """Wait a moment, and read what has happened, but not past `until`."""
        now = time.monotonic_ns()
        is_busy = now < self._busy_until or self._callers.is_needed
        wake = now + (_BUSY_STEP if is_busy else _CALM_STEP)
        if self.switchboard.is_waiting and self._switch_on:
            wake = now + _MS
        if self.collector.look_interval:
            wake = min(wake, self._next_look)
        self._poll.poll(max(min(wake, until + _LAG) - now, 0) / _MS)
        now = time.monotonic_ns()
        self._drain(min(now - _LAG, until))
        if self._switch_on and self.switchboard.is_waiting:
            self.switchboard.greet()
        if self.collector.look_interval and now >= self._next_look:
            # An even beat could fall in step with the program's own.
            self._next_look = (
                now + _LOOK_INTERVAL // 2 + now * 7919 % (_LOOK_INTERVAL - _MS)
            )
            self._look(_MOST_LOOKS, until)
        self._keep_house(now)

    def _drain(self, until: int) -> None:
        self._events.rings.drain(self.collector.unwinder, max(until, 0))
        self.collector.time = max(until, self.collector.time)
        self._callers.resolve()
        self._end_the_gone()

    def _look_at(
        self, process: Process, tid: int, until: int
    ) -> waits.Look | None:
        found = waits.look(self.collector, process, tid)
        if found and self.collector.gaps.has_gap(found.path):
            # The record of a mapping that it needs may still be unread.
            self._drain(min(found.time, until))
            if self.processes.live.get(process.pid) is not process:
                return None
            return waits.look(self.collector, process, tid)
        return found

    def _look(self, most: int, until: int) -> None:
        collector = self.collector
        unseen = collector.unwinder.unseen_threads()
        if len(unseen) > most:
            self._turn = (self._turn + most) % len(unseen)
            unseen = (unseen[self._turn :] + unseen)[:most]
        for pid, tid in unseen:
            process = self.processes.live.get(pid)
            try:
                if process and (found := self._look_at(process, tid, until)):
                    sight = collector.sight_number(
                        self._sights.of(found, process)
                    )
                    collector.thread(pid, tid)
                    collector.unwinder.set_sight(
                        tid, sight, min(found.time, self._end)
                    )
            except PermissionError as error:
                if pid not in self._denied and procfs.is_alive(pid):
                    self._denied[pid] = (
                        f"The waits of process {pid} cannot be seen: "
                        + permissions.explain_ptrace(pid, error)
                    )
            except OSError:
                pass  # it has ended

    def _keep_house(self, now: int) -> None:
        collector = self.collector
        self._adapt_rate(now)
        population = len(collector.builder.accounts)
        if population != self._population:
            self._population, self._busy_until = population, now + _BUSY_FOR
        if collector.lost != self._lost:
            self._lost = collector.lost
            self._catch_up()
        if now >= self._next_housekeeping:
            self._next_housekeeping = now + _HOUSEKEEPING
            self.processes.refresh_names()
            self.switchboard.refresh()
            self._name_threads(0)
        elif self._named < population and now >= self._next_naming:
            self._next_naming = now + _NAMING
            self._name_threads(self._named)

    def _adapt_rate(self, now: int) -> None:
        collector, rate = self.collector, self._rate
        live = self.processes.live
        switches = collector.unwinder.take_switches()
        cpu, collector.sampled = collector.sampled, 0
        threads = sum(len(process.threads) for process in live.values())
        activity = Activity(collector.lifetimes, switches, cpu, threads)
        if rate.update(activity, now):
            self._events.rings.set_period(rate.period)
            collector.set_period(rate.period)
            has_heirs = any(
                not process.threads <= collector.attached
                for process in live.values()
            )
            # A raised rate is for the threads that are yet to start.
            if has_heirs and not rate.is_raised:
                self._coverage.renew(live, threads)
        collector.lifetimes.clear()

    def _catch_up(self) -> None:
        """Lost records may have told of forks, mappings and exits."""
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
                usual = "MainThread" if is_main else process.command
                name = tables.get(pid, {}).get(process.inner_tid(tid), usual)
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
        if collector.look_interval:
            self._look(NEVER, end)
        self._name_threads(0)
        profile = collector.take(title, end, self.settings.mode)
        since = time.monotonic_ns() - end + profile.duration
        profile.started = time.time_ns() - since
        profile.notes = self._notes_on(profile)
        for process in self.processes.live.values():
            self._remember(process)
        roots = sorted(self._roots, key=lambda root: root.prefix, reverse=True)
        add_sources(profile, roots, self._began)
        self._roots.clear()
        collector.lost = self._lost = self._named = 0
        return profile

    def _notes_on(self, profile: Profile) -> list[str]:
        unsampled = "is CPU time without samples"
        if self.collector.lost:
            unsampled += ", as they were dropped."
        elif self._events.sees_kernel:
            unsampled += ", in threads that ended too soon. Raise -F."
        else:
            unsampled += (
                ": time in the kernel was not sampled. `python -m perfprof "
                "doctor` says how to allow it."
            )
        missed = sum(
            entry.weight
            for entry in profile.entries
            if profile.frames[profile.paths[entry.path][0]] == frames.UNSAMPLED
        )
        # A little is usual, while the rate adapts to short threads.
        is_much = missed > profile.weight(State.RUNNING) / 20
        more = {frames.UNSAMPLED: unsampled} if is_much else {}
        notes = advice.notes(
            profile, self.collector, self._events.stack_size, more
        )
        if profile.longest_period > profile.period:
            notes.append(
                "While threads switched often, they were sampled at "
                f"{SECOND / profile.longest_period:.0f} Hz, to slow them less."
            )
        notes += [
            f"Process {pid} could not be asked for names and lines: {reason}"
            for pid, reason in self.switchboard.problems.items()
            if frames.UNNAMED in profile.frames
            or not any(f.line for f in profile.frames)
        ]
        for process in self.processes.live.values():
            with suppress(OSError):
                if process.runtime and (
                    code := process.runtime.control().error
                ):
                    notes.append(
                        f"Process {process.pid} could not start profiling: "
                        f"{os.strerror(code % 4096)}. It needs executable "
                        "memory."
                    )
        return [*notes, *self._denied.values(), *self.notes]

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
        for _ in range(10 if self._switch_on else 0):
            self._drain(time.monotonic_ns())
            if not self.switchboard.restore(done):
                break
        self._switch_on = False
        self.switchboard.close()
        for descriptor in self._events.rings.descriptors():
            self._poll.unregister(descriptor)
        self._events.rings.stop()
