"""Switches profiling on and off in another process.

The interpreter keeps a small control block in its data, and looks at the
request there whenever a thread ticks. So no thread is stopped or signalled.
"""

import fcntl
import os
import sys
from contextlib import suppress
from types import SimpleNamespace

from ..host.native import native
from .runtime import Runtime, parse_control

_WISHES = native.WANT_DETAIL | native.WANT_TASKS
# The bits above those count requests, so that each one gets an answer.
_SERIAL = _WISHES + 1


def request_for(lines: bool, tasks: bool) -> int:
    detail = native.WANT_LINES if lines else native.WANT_FIRST_LINES
    return detail | (native.WANT_TASKS if tasks else 0)


class Switch:
    """The control block of one process. Methods may raise OSError."""

    def __init__(self, runtime: Runtime) -> None:
        self._address = runtime.address
        # This stays tied to the program that the process runs now.
        self._memory = os.open(f"/proc/{runtime.pid}/mem", os.O_RDWR)
        # Several profilers may attach; the last to leave switches off.
        with suppress(OSError):
            fcntl.flock(self._memory, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def close(self) -> None:
        os.close(self._memory)

    def turn_on(self, wanted: int) -> None:
        """Add to what other profilers have asked for."""
        old = self._control().request
        detail = max(old & native.WANT_DETAIL, wanted & native.WANT_DETAIL)
        tasks = (old | wanted) & native.WANT_TASKS
        self._post((old + _SERIAL) & ~_WISHES & 0xFFFFFFFF | detail | tasks)

    def restore(self) -> None:
        """Undo a request, also one that the process inherited by a fork."""
        with suppress(BlockingIOError):
            fcntl.flock(self._memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._post(0)

    def _control(self) -> SimpleNamespace:
        data = os.pread(self._memory, native.CONTROL_SIZE, self._address)
        return parse_control(data)

    def _post(self, request: int) -> None:
        fuel = self._control().main_fuel
        offset, size = native.CONTROL_FIELDS["request"]
        data = request.to_bytes(size, sys.byteorder)
        os.pwrite(self._memory, data, self._address + offset)
        if 0 < fuel < 1 << 63:
            os.pwrite(self._memory, bytes(4), fuel)
