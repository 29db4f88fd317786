"""Listens to the unwinder, and makes profiles of what it hears."""

import array
import struct
import time
from collections.abc import Callable
from contextlib import suppress

from ..host.native import native
from ..model import accounts, frames, gaps
from ..model.builder import Builder
from ..model.frames import Frame, FrameTable
from ..model.profile import Path, Profile, State, Thread
from . import processes
from .clocks import Clocks
from .names import KernelNames
from .processes import Processes
from .runtime import Loop

# How long to trust that a loop without records has not moved on.
_SPLICE_SECONDS = 0.1
# How much of a stack to map after a copy of it has come out short.
_TOUCHED = 128 << 10

_RESERVED = {
    native.FRAME_UNNAMED: frames.UNNAMED,
    native.FRAME_SKIPPED: frames.SKIPPED,
    native.FRAME_CUT_SHORT: frames.CUT_SHORT,
    native.FRAME_LOST: gaps.LOST,
}

Sight = tuple[Path, State, int]
_Splice = tuple[bytes, int, bool]


class Collector:
    """For a past recording, `archive` is the folder that it is in."""

    def __init__(
        self, period: int, keep_lines: bool = True, archive: str | None = None
    ) -> None:
        self.table = FrameTable()
        for _, frame in sorted(_RESERVED.items()):
            self.table.number(frame)
        self.builder = Builder(self.table, period)
        self.unwinder = native.Unwinder(self, archive is None)
        self.processes = Processes(
            self.unwinder, self.table, keep_lines, archive
        )
        self.kernel = KernelNames()
        self.clocks = Clocks()
        self.gaps = gaps.Gaps(self.table)
        self.gaps.stock_binaries = self.processes.stock_binaries
        # Of the profile, and of the records that have been read.
        self.start: int | None = None
        self.time = 0
        self.lost = self.other_samples = 0
        # The number in `builder` of each thread that is alive.
        self.threads: dict[int, int] = {}
        # The CPU time of each thread that has ended since this was emptied.
        self.lifetimes: list[int] = []
        # When a thread or a process last started.
        self.last_birth = 0
        # Takes a sample that ends before any Python frame, and says if it did.
        self.defer: Callable[[Path, int, int, int, int], bool] | None = None
        self.look_interval = 0
        # The threads whose events were opened and not inherited.
        self.attached: set[int] = set()
        self._period = period
        # When their period last changed, from what and to what.
        self._change = 0, period, period
        self._is_live = archive is None
        self._keep_lines = keep_lines
        # For each of the unwinder's stacks: its path, and the number of that
        # in `builder`, or -1 if it needs more work for each sample.
        self._stacks: list[tuple[Path, int]] = []
        self._sights: dict[Sight, int] = {}
        self._sight_list: list[Sight] = []
        self._splices: dict[tuple[int, int], _Splice | None] = {}
        self._splices_expire = 0.0
        self._touched: set[tuple[int, int]] = set()

    def number(self, frame: Frame) -> int:
        return self.table.number(
            frame if self._keep_lines else frame._replace(line=0)
        )

    def path_of(self, stack: int, pid: int) -> Path:
        path, number = self._stacks[stack]
        if number >= 0 or path[:1] == (native.FRAME_CUT_SHORT,):
            return path
        process = self.processes.live.get(pid)
        root = gaps.no_python(process.command if process else "")
        if pid == 0:
            root = Frame(frames.Kind.GAP, "[idle CPU]")
        return (self.table.number(root), *path)

    def thread(self, pid: int, tid: int) -> int:
        number = self.threads.get(tid)
        if number is None:
            process = self.processes.live.get(pid)
            name = process.command if process else ""
            number = self.builder.add_thread(Thread(pid, tid, name))
            self.threads[tid] = number
        return number

    def close_account(self, tid: int, when: int) -> None:
        self.attached.discard(tid)
        if (number := self.threads.pop(tid, None)) is not None:
            account = self.builder.accounts[number]
            account.ended = self._since_start(when)
            if account.began:
                self.lifetimes.append(account.running)

    def add_sample(
        self, path: Path, pid: int, tid: int, when: int, period: int
    ) -> None:
        number = self.builder.add_path(path)
        self.builder.add_sample(
            number, self.thread(pid, tid), self._since_start(when), period
        )

    def add_wait(
        self, tid: int, sight: int, span: tuple[int, int], interval: int
    ) -> None:
        """With an `interval` of 0, the wait was sure to be seen."""
        if tid in self.threads and self.look_interval:
            self.builder.add_wait(
                self._sight_list[sight - 1],
                self.threads[tid],
                (self._since_start(span[0]), self._since_start(span[1])),
                interval,
            )

    def sight_number(self, sight: Sight) -> int:
        number = self._sights.setdefault(sight, len(self._sights) + 1)
        if number > len(self._sight_list):
            self._sight_list.append(sight)
        return number

    def take(self, title: str, end: int, mode: str) -> Profile:
        """Return the profile up to a time, and begin the next one there."""
        self.unwinder.settle(end)
        if self._is_live:
            live = self.processes.live.values()
            used = self.clocks.take({p.pid: len(p.threads) for p in live}, end)
            accounts.reconcile(self.builder.accounts, used)
        builder, self.builder = self.builder, Builder(self.table, self._period)
        self.threads = {
            tid: self.builder.add_thread(builder.accounts[number].thread)
            for tid, number in self.threads.items()
        }
        self.unwinder.forget_stacks()
        self._stacks = []
        self._touched.clear()
        duration, self.start = self._since_start(end), end
        return builder.finish(title, duration, mode, self._is_live)

    def _since_start(self, when: int) -> int:
        if self.start is None:
            self.start = when
        return max(when - self.start, 0)

    # What follows is the unwinder's Listener.

    def on_record(self, kind: int, misc: int, when: int, body: bytes) -> None:
        if kind == processes.LOST:
            self.lost += struct.unpack_from("=8xQ", body)[0]
        elif kind == processes.LOST_SAMPLES:
            self.lost += struct.unpack_from("=Q", body)[0]
        elif kind == processes.EXIT:
            self.close_account(struct.unpack_from("=8xI", body)[0], when)
        self.processes.on_record(kind, misc, when, body)
        if kind == processes.FORK and self._is_live and self.start is not None:
            pid, tid = struct.unpack_from("=I4xI", body)
            account = self.builder.accounts[self.thread(pid, tid)]
            account.began = self._since_start(when)
            self.last_birth = when

    def on_unknown_process(self, pid: int) -> None:
        if not self._is_live:
            self.processes.get(pid)
        # Its fork was lost, unless this is a last sample after its exit.
        elif self.lost:
            self.processes.adopt(pid)

    def set_period(self, period: int) -> None:
        """The kernel's samples may go on giving an event's earlier period."""
        self._change = time.monotonic_ns(), self._change[2], period

    def on_stack(self, path: Path) -> None:
        path = tuple(map(self.table.numbers.__getitem__, path))
        path, is_foreign = self.gaps.mark(path)
        is_cut = path[:1] == (native.FRAME_CUT_SHORT,)
        is_cut = is_cut and self.gaps.lacks_python(path)
        number = -1 if is_foreign or is_cut else self.builder.add_path(path)
        self._stacks.append((path, number))

    def on_sample(
        self, stack: int, pid: int, tid: int, when: int, period: int
    ) -> None:
        if not self._is_live:
            period, self.time = self._period, when
        elif tid in self.attached:
            changed, before, after = self._change
            period = before if when < changed else after
        number, thread, start = (
            self._stacks[stack][1],
            self.threads.get(tid),
            self.start,
        )
        if (
            number >= 0
            and thread is not None
            and start is not None
            and when >= start
        ):
            self.builder.add_sample(number, thread, when - start, period)
            return
        path = self.path_of(stack, pid)
        is_cut = number < 0 and path[0] == native.FRAME_CUT_SHORT
        if not (
            is_cut and self.defer and self.defer(path, pid, tid, when, period)
        ):
            self.add_sample(path, pid, tid, when, period)

    def on_other_sample(self) -> None:
        self.other_samples += 1

    def on_short_copy(self, pid: int, end: int) -> None:
        """Reading pages maps them, so the kernel's later copies are whole."""
        if self._is_live and (pid, end) not in self._touched:
            self._touched.add((pid, end))
            with suppress(OSError):
                native.read_memory(pid, end, _TOUCHED)

    def on_wait(self, tid: int, sight: int, start: int, end: int) -> None:
        self.add_wait(tid, sight, (start, end), self.look_interval)

    def on_totals(
        self,
        pid: int,
        tid: int,
        running: int,
        preempted: int,
        blocked: int,
        turns: int,
    ) -> None:
        account = self.builder.accounts[self.thread(pid, tid)]
        account.running += running
        account.preempted += preempted
        account.blocked += blocked
        account.turns += turns

    def kernel_frame(self, address: int) -> int:
        if text := self.processes.kernel_text:
            self.processes.kernel_text = 0
            self.kernel.expect_symbol_at(text)
        return self.table.number(self.kernel.frame(address))

    def loop_frames(
        self, pid: int, tid: int, low: int, high: int, is_live: int
    ) -> _Splice | None:
        """Read the frames of a loop that has no records.

        Once profiling is on, such a loop is waiting in C, and its frames stay
        as they are until it resumes and gets records. So they can be read
        after the sample. `is_live` says that the whole thread is waiting now.
        """
        if time.monotonic() > self._splices_expire:
            self._splices.clear()
            self._splices_expire = time.monotonic() + _SPLICE_SECONDS
        if is_live:
            return self._read_splice(pid, tid, low, high, True)
        process = self.processes.live.get(pid)
        asked = process.requested_at if process else None
        if asked is None or asked > self.time:
            return None
        if (tid, high) not in self._splices:
            self._splices[tid, high] = self._read_splice(
                pid, tid, low, high, False
            )
        return self._splices[tid, high]

    def _read_splice(
        self, pid: int, tid: int, low: int, high: int, is_live: bool
    ) -> _Splice | None:
        process = self.processes.live.get(pid)
        if process is None or process.runtime is None:
            return None
        loops: list[Loop] = []
        with suppress(OSError):
            if not is_live:
                control = process.runtime.control()
                if not control.setting and control.request == control.answered:
                    return None
            loops = process.runtime.loops(process.inner_tid(tid))
        for loop in loops:
            if low <= loop.anchor < high:
                numbers = array.array("I", map(self.number, loop.frames))
                witness = 0 if is_live else loop.current
                return numbers.tobytes(), witness, loop is loops[-1]
        return None
