"""perfprof's sampler and unwinder, from Modules/_perfprof.

Times are nanoseconds on the records' clock. Frames and stacks are numbers:
the listener gives out the first, and the unwinder the second.
"""

from collections.abc import Callable
from typing import Protocol

from _typeshed import FileDescriptorLike, ReadableBuffer

# Flags for what is at an address; see walk.h.
CODE_PYTHON: int
CODE_COARSE: int
CODE_OMITTED: int
CODE_EVAL_LOOP: int
CODE_RUNTIME: int
CODE_ENTRY: int
CODE_NAMELESS: int
# The frame numbers that the walk itself uses.
FRAME_UNNAMED: int
FRAME_SKIPPED: int
FRAME_CUT_SHORT: int
FRAME_LOST: int
SYMBOLS_MAP: int
SYMBOLS_JITDUMP: int
SYMBOLS_KALLSYMS: int

# From the runtime's headers. A field is an offset and a size.
COOKIE: str
CONTROL_SIZE: int
CONTROL_FIELDS: dict[str, tuple[int, int]]
THREAD_NAME_SIZE: int
THREAD_NAME_FIELDS: dict[str, tuple[int, int]]
WANT_FIRST_LINES: int
WANT_LINES: int
WANT_DETAIL: int
WANT_TASKS: int
COARSE_OFFSET: int  # in its stub, of a record from before lines were on
LEDGER_PREFIX: str
SYSTEM_CALLS: dict[str, int]

def read_memory(pid: int, address: int, size: int, /) -> bytes:
    """Read up to the first page that cannot be read."""

def allow_tracer(pid: int, /) -> None:
    """Let one process trace this one, under Yama. 0 undoes it."""

class Binary:
    def __new__(cls, descriptor: int, /) -> Binary: ...
    def read_symbols(self, file: FileDescriptorLike, /) -> None: ...
    def build_id(self) -> bytes: ...
    def debug_link(self) -> str: ...
    def function_at(self, offset: int, /) -> str | None: ...
    def control_offset(self) -> int | None:
        """Where _PyPerf_Remote is, counted as offsets in the code are."""

    def lacks_frame_pointers(self) -> bool: ...

class Symbols:
    def feed(self, format: int, data: ReadableBuffer, /) -> int:
        """Read whole entries, and return how many bytes they were."""

    def find(
        self, address: int, /
    ) -> tuple[str, int, int, str | None, int] | None:
        """Return a name, its start and its line from a jitdump; then the
        name, if the stub has lines, and the line of the stub's first entry."""

class Module:
    """`describe(pid, position)` gives a frame, flags and the rules' source."""

    def __new__(
        cls, describe: Callable[[int, int], tuple[int, int, Binary | None]], /
    ) -> Module: ...
    def forget(self) -> None: ...

class Listener(Protocol):
    def on_record(self, kind: int, misc: int, time: int, body: bytes) -> None: ...
    def on_unknown_process(self, pid: int) -> None: ...
    def on_stack(self, frames: tuple[int, ...]) -> None:
        """The next stack's number stands for these, outermost first."""

    def on_sample(
        self, stack: int, pid: int, tid: int, time: int, period: int
    ) -> None: ...
    def on_other_sample(self) -> None: ...
    def on_short_copy(self, pid: int, end: int) -> None: ...
    def on_wait(self, tid: int, sight: int, start: int, end: int) -> None: ...
    def on_totals(
        self,
        pid: int,
        tid: int,
        running: int,
        preempted: int,
        blocked: int,
        turns: int,
    ) -> None: ...
    def kernel_frame(self, address: int) -> int: ...
    def loop_frames(
        self, pid: int, tid: int, low: int, high: int, is_live: int
    ) -> tuple[bytes, int, bool] | None:
        """See Splice in walk.h."""

class Unwinder:
    def __new__(cls, listener: Listener, counts_time: bool, /) -> Unwinder: ...
    def add_process(self, pid: int, /) -> None: ...
    def add_mapping(
        self, pid: int, start: int, end: int, offset: int, module: Module, /
    ) -> None: ...
    def remove_process(self, pid: int, /) -> None: ...
    def add_thread(self, pid: int, tid: int, since: int, /) -> None: ...
    def set_window(self, start: int, end: int, /) -> None:
        """Count nothing outside these times."""

    def end_thread(self, tid: int, time: int, /) -> None: ...
    def unseen_threads(self) -> list[tuple[int, int]]:
        """The process and ID of each thread that is in no wait seen so far."""

    def set_sight(self, tid: int, sight: int, time: int, /) -> None:
        """on_wait() gets `sight` for the wait that holds `time`."""

    def unwind_stopped(
        self, pid: int, tid: int, pc: int, sp: int, stack: ReadableBuffer, /
    ) -> int: ...
    def settle(self, time: int, /) -> None:
        """Report every thread's waits and totals up to a time."""

    def take_loads(self) -> list[tuple[int, int, int, int]]:
        """For each thread that has been given a CPU since the last call: its
        process, its ID, how often that was, and its CPU time."""

    def forget_stacks(self) -> None: ...

class Rings:
    def __new__(
        cls,
        cpus: ReadableBuffer,
        size: int,
        period: int,
        stack_size: int,
        with_kernel: bool,
        /,
    ) -> Rings: ...
    def descriptors(self) -> list[int]: ...
    def attach(self, tid: int, from_exec: bool, /) -> None: ...
    def set_period(self, period: int, /) -> None: ...
    def event_count(self) -> int: ...
    def detach(self, first: int, end: int, tid: int = 0, /) -> None: ...
    def snapshot(
        self, unwinder: Unwinder, tid: int, weight: int, /
    ) -> bool:
        """Say if a sample was due; see snapshot.h."""

    def drain(self, unwinder: Unwinder, until: int, /) -> None: ...
    def stop(self) -> None: ...

class Queue:
    def add_event(
        self, attribute: ReadableBuffer, ids: ReadableBuffer, is_shown: bool, /
    ) -> None: ...
    def feed(self, data: ReadableBuffer, /) -> tuple[int, int]:
        """Return how many bytes were taken, and the latest time in them."""

    def release(self, unwinder: Unwinder, until: int, /) -> None: ...
