"""Collects samples into a profile."""

import enum
import itertools
from collections.abc import Iterator

from . import frames
from .accounts import FLEETING, Account
from .frames import Frame, FrameTable
from .profile import Path, Profile, Sample, State, Thread
from .timeline import Timeline


class _Source(enum.IntEnum):
    CPU = 0
    LONG_WAIT = 1
    SHORT_WAIT = 2
    FLEETING_WAIT = 3


class Builder:
    """Times count from the start of the profile. Threads are numbered in the
    order in which they are added, and frames by the table that is given."""

    def __init__(self, table: FrameTable, period: int) -> None:
        self.accounts: list[Account] = []
        self.sample_count = 0
        self._table = table
        self._period = period
        self._paths: dict[Path, int] = {}
        # A key is a path, a thread, a source, a state and a GIL holder.
        self._timeline = Timeline[tuple[int, int, _Source, State, int]](period)

    def add_path(self, path: Path) -> int:
        return self._paths.setdefault(path, len(self._paths))

    def add_thread(self, thread: Thread) -> int:
        self.accounts.append(Account(thread))
        return len(self.accounts) - 1

    def add_sample(
        self, path: int, thread: int, time: int, period: int
    ) -> None:
        account = self.accounts[thread]
        account.sampled += period
        account.squares += period * period
        if period > account.period:
            account.period = period
        self.sample_count += 1
        key = path, thread, _Source.CPU, State.RUNNING, -1
        self._timeline.add(key, time, time, period)

    def add_wait(
        self,
        sight: tuple[Path, State, int],
        thread: int,
        span: tuple[int, int],
        interval: int,
    ) -> None:
        """Add a wait that was seen by looking once in each `interval`."""
        path, state, holder = sight
        account = self.accounts[thread]
        length = span[1] - span[0]
        if length >= 2 * interval:
            source, weight = _Source.LONG_WAIT, length
            account.long_waits += weight
        elif length < FLEETING:
            source, weight = _Source.FLEETING_WAIT, interval
            account.fleeting_waits += weight
        else:
            # The chance of seeing it was its length over the interval.
            source, weight = _Source.SHORT_WAIT, max(length, interval)
            account.short_waits += weight
        key = self.add_path(path), thread, source, state, holder
        self._timeline.add(key, *span, weight)

    def finish(
        self, title: str, duration: int, mode: str, has_accounts: bool
    ) -> Profile:
        """Without accounts of the threads' time, each sample counts as one."""
        if has_accounts:
            entries = [*self._weighed(mode), *self._remainders(mode, duration)]
        else:
            entries = [
                Sample(path, thread, state, start, end, weight)
                for (
                    path,
                    thread,
                    _,
                    state,
                    _,
                ), start, end, weight in self._timeline
            ]
        threads = [account.thread for account in self.accounts]
        longest = max((account.period for account in self.accounts), default=0)
        profile = Profile(
            title, self._table.frames, list(self._paths), threads, entries,
            self._period, mode=mode, duration=duration, longest_period=longest,
        )  # fmt: skip
        return compacted(profile)

    def _weighed(self, mode: str) -> Iterator[Sample]:
        paths = list(self._paths)
        wait_for_cpu = self._table.number(frames.WAIT_CPU)
        covered = [account.covered() for account in self.accounts]
        is_kernel = [f.kind is frames.Kind.KERNEL for f in self._table.frames]
        for key, start, end, weight in self._timeline:
            path, thread, source, state, holder = key
            account = self.accounts[thread]
            if source is _Source.CPU:
                # A preempted thread stands where it was running.
                if mode == "wall" and account.preempted:
                    user = itertools.filterfalse(
                        is_kernel.__getitem__, paths[path]
                    )
                    waiting = self.add_path((*user, wait_for_cpu))
                    share = weight * account.preempted // account.sampled
                    yield Sample(
                        waiting, thread, State.WAITING, start, end, share
                    )
                if account.running:
                    weight = weight * covered[thread] // account.sampled
            elif source is _Source.SHORT_WAIT:
                short = account.unseen() - account.fleeting()
                weight = weight * short // account.short_waits
            elif source is _Source.FLEETING_WAIT:
                weight = weight * account.fleeting() // account.fleeting_waits
            yield Sample(path, thread, state, start, end, weight, holder)

    def _remainders(self, mode: str, duration: int) -> Iterator[Sample]:
        """The time that no sample covers."""
        for thread, account in enumerate(self.accounts):
            unsampled = account.running - account.covered() + account.switching
            parts: list[tuple[tuple[Frame, ...], State, int]] = [
                ((frames.UNSAMPLED,), State.RUNNING, unsampled)
            ]
            if mode == "wall" and not account.sampled:
                stack = frames.UNSEEN, frames.WAIT_CPU
                parts.append((stack, State.WAITING, account.preempted))
            if mode == "wall":
                fleeting = account.fleeting()
                unseen = 0 if account.fleeting_waits else fleeting
                if not account.short_waits:
                    unseen += account.unseen() - fleeting
                stack = frames.UNSEEN, frames.WAIT_OTHER
                parts.append((stack, State.WAITING, unseen))
            start = account.began
            end = duration if account.ended is None else account.ended
            for outermost_first, state, weight in parts:
                if weight > 0:
                    path = tuple(map(self._table.number, outermost_first))
                    yield Sample(
                        self.add_path(path), thread, state, start, end, weight
                    )


def compacted(profile: Profile) -> Profile:
    """Drop what no sample uses, and number the rest in order of first use."""
    paths: dict[int, int] = {}
    threads: dict[int, int] = {}
    entries = sorted(
        (e for e in profile.entries if e.weight), key=lambda e: e.start
    )
    for entry in entries:
        paths.setdefault(entry.path, len(paths))
        threads.setdefault(entry.thread, len(threads))
    kept = [profile.paths[path] for path in paths]
    used = dict.fromkeys(itertools.chain.from_iterable(kept))
    used.update((e.holder, None) for e in entries if e.holder >= 0)
    numbers = {old: new for new, old in enumerate(used)} | {-1: -1}
    profile.frames = [profile.frames[old] for old in used]
    profile.paths = [tuple(map(numbers.__getitem__, path)) for path in kept]
    profile.threads = [profile.threads[thread] for thread in threads]
    profile.entries = [
        Sample(
            paths[path],
            threads[thread],
            state,
            start,
            end,
            weight,
            numbers[holder],
        )
        for path, thread, state, start, end, weight, holder in entries
    ]
    return profile
