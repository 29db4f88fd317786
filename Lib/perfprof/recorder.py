"""Run `perf record` on live processes."""

import mmap
import os
import resource
import signal
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from . import libc, permissions, procfs
from .errors import Error
from .perf import Perf
from .perfdata import PIECE_SIZE

LARGEST_STACK_SIZE = 65528

_USUAL_BUFFER, _LARGEST_BUFFER = 512 << 10, 8 << 20
_SAMPLES_PER_BUFFER = 16
_PUNCH_HOLE = 0b11  # FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE


@dataclass(frozen=True)
class Settings:
    perf: str = "perf"
    frequency: int = 499
    call_graph: str = "dwarf"
    # How much of the stack each sample copies in DWARF mode; by default, as
    # much as perf's buffer has room for.
    stack_size: int | None = None


class Recorder(ExitStack):
    """perf writes to a file without a name, so it never waits for us."""

    def __init__(self, settings: Settings, pids: Sequence[int]) -> None:
        """Return once samples are being taken."""
        super().__init__()
        self._spool = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            # Other users' buffers count against the same allowance.
            for buffer_size in (_largest_buffer(), 0):
                complaint = self._start(settings, pids, buffer_size)
                if complaint is None:
                    return
            raise Error(permissions.explain_refusal(complaint or "", pids))
        except BaseException:
            self.close()
            raise

    def _start(
        self, settings: Settings, pids: Sequence[int], buffer_size: int
    ) -> str | None:
        call_graph = settings.call_graph
        if call_graph == "dwarf":
            room = (buffer_size or _USUAL_BUFFER) // _SAMPLES_PER_BUFFER
            size = settings.stack_size or min(room, LARGEST_STACK_SIZE)
            call_graph += f",{size}"
        arguments = [
            *("record", "--output", "-", "--no-buffering", "--no-bpf-event"),
            *("--no-buildid", "--no-buildid-cache", *clock_event()),
            *("--freq", str(settings.frequency), "--call-graph", call_graph),
            *("--pid", ",".join(map(str, pids))),
        ]
        if buffer_size:
            arguments += ["--mmap-pages", str(buffer_size // mmap.PAGESIZE)]
        # perf runs this when it is ready and ends with it, even if we are
        # killed.
        arguments += ["--", "/bin/sh", "-c", "echo >&0; read -r _; exit 0"]
        self._spool.seek(0)
        self._spool.truncate()
        self._line, theirs = socket.socketpair()
        with theirs:
            self._perf = self.enter_context(
                Perf(settings.perf, arguments, theirs.fileno(), self._spool)
            )
        self.enter_context(self._line)
        return None if self._line.recv(1) else self._perf.complaint()

    @property
    def running(self) -> bool:
        return self._perf.process.poll() is None

    @property
    def size(self) -> int:
        return os.fstat(self._spool.fileno()).st_size

    def read(self, start: int, end: int) -> bytes:
        """Return some of the stream, from `start` and not beyond `end`."""
        size = min(end - start, PIECE_SIZE)
        return os.pread(self._spool.fileno(), size, start)

    def discard(self, start: int, end: int) -> None:
        """Give back the space of a part that has been read."""
        start, end = (at - at % PIECE_SIZE for at in (start, end))
        if start < end:
            with suppress(OSError):
                spool = self._spool.fileno()
                libc.call("fallocate", spool, _PUNCH_HOLE, start, end - start)

    def stop(self) -> str | None:
        """End the recording; say what went wrong if it had ended badly."""
        self._line.close()
        # When its last process has gone, perf ends the shell and itself.
        if self._perf.process.wait() in (0, -signal.SIGTERM):
            return None
        return self._perf.complaint()


def clock_event() -> list[str]:
    """Return perf's options to sample CPU time, in the kernel if allowed."""
    if permissions.try_sampling(kernel=True):
        return ["--event", "cpu-clock:u", "--user-callchains"]
    return ["--event", "cpu-clock"]


def _largest_buffer() -> int:
    """Return how much memory perf may lock for each CPU."""
    limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    cpus = os.cpu_count() or 1
    allowed = min(_LARGEST_BUFFER, (256 << 20) // cpus)
    if limit >= 0 and not procfs.has_capability(permissions.CAP_IPC_LOCK):
        free = (procfs.setting("perf_event_mlock_kb") or 0) << 10
        allowed = min(allowed, free + limit // cpus - mmap.PAGESIZE)
    return 1 << max(allowed, mmap.PAGESIZE).bit_length() - 1
