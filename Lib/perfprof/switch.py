"""Switch profiling on and off in another process.

The interpreter keeps a small control block in its data. We write a request
there and set a bit in the flag that its eval loop polls anyway.
"""

import ctypes
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from mmap import PROT_WRITE

from . import procfs, ptrace, trampoline, wire
from .events import Mapping
from .whereabouts import Whereabouts

_COOKIE = b"cpython-perf/rc1"
_ON, _OFF = 1, 2


class _Control(ctypes.Structure):
    _fields_ = [
        ("cookie", ctypes.c_char * len(_COOKIE)),
        ("address", ctypes.c_uint64),
        ("request", ctypes.c_uint32),
        ("switched_on", ctypes.c_uint32),
        ("backend", ctypes.c_uint32),
        ("active", ctypes.c_uint32),
        ("error", ctypes.c_int32),
        ("poke_bit", ctypes.c_uint32),
        ("interpreters", ctypes.c_uint64),
        ("interp_next", ctypes.c_uint32),
        ("interp_threads", ctypes.c_uint32),
        ("thread_next", ctypes.c_uint32),
        ("breaker_offset", ctypes.c_uint32),
        ("breaker_per_thread", ctypes.c_uint32),
    ]


def runtime_data(pid: int) -> list[Mapping]:
    """Return cpython-perf's writable data; there is none in other programs.

    This reads the process's binaries, and none of its memory.
    """
    mappings = procfs.mappings(pid)
    with Whereabouts() as whereabouts:
        for code in mappings:
            if code.executable and trampoline.find(
                code._replace(path=whereabouts.binary(code))
            ):
                return [
                    data
                    for data in mappings
                    if data.path == code.path and data.protection & PROT_WRITE
                ]
    return []


class Switch(ExitStack):
    """The control block of one process. Methods may raise OSError."""

    def __init__(self, pid: int, data: list[Mapping]) -> None:
        super().__init__()
        self._pid = pid
        self._requested = False
        with ExitStack() as stack:
            # This stays tied to the program that the process runs now.
            self._memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
            stack.callback(os.close, self._memory)
            self._address = self._find_control(data)
            # Several profilers may attach; the last to leave switches off.
            fcntl.flock(self._memory, fcntl.LOCK_SH)
            self.push(stack.pop_all())

    @property
    def ready(self) -> bool:
        """Say whether the interpreter has started."""
        control = self._control()
        return bool(control.interpreters and self._word(control.interpreters))

    @property
    def error(self) -> int:
        return int(self._control().error) if self._requested else 0

    def turn_on(self) -> bool:
        """Return False if profiling is on already."""
        control = self._control()
        if control.active and control.request != _OFF:
            return False
        self._request(_ON)
        self._requested = True
        return True

    def restore(self) -> None:
        """Undo a request, also one that the process inherited by a fork."""
        control = self._control()
        if self._requested or control.switched_on or control.request == _ON:
            with suppress(BlockingIOError):
                fcntl.flock(self._memory, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._request(_OFF)

    def _find_control(self, data: list[Mapping]) -> int:
        for region in data:
            content = self._read(region.start, region.end - region.start)
            at = -1
            while (at := content.find(_COOKIE, at + 1)) >= 0:
                address = region.start + at
                if content.startswith(_COOKIE + wire.U64.pack(address), at):
                    return address
        raise ProcessLookupError(
            0, "its version of cpython-perf has no switch"
        )

    def _read(self, address: int, size: int) -> bytes:
        content = os.pread(self._memory, size, address)
        if len(content) < size:
            raise ProcessLookupError(0, "it has ended")
        return content

    def _word(self, address: int) -> int:
        return int(wire.U64.unpack(self._read(address, 8))[0])

    def _control(self) -> _Control:
        content = self._read(self._address, ctypes.sizeof(_Control))
        return _Control.from_buffer_copy(content)

    def _linked_list(self, head: int, next_offset: int) -> Iterator[int]:
        node = self._word(head) if head else 0
        while node:
            yield node
            node = self._word(node + next_offset)

    def _request(self, request: int) -> None:
        def post() -> None:
            control = self._control()
            owners = list(
                self._linked_list(control.interpreters, control.interp_next)
            )
            if control.breaker_per_thread:
                owners = [
                    thread
                    for owner in owners
                    for thread in self._linked_list(
                        owner + control.interp_threads, control.thread_next
                    )
                ]
            address = self._address + _Control.request.offset
            os.pwrite(self._memory, wire.U32.pack(request), address)
            for owner in owners:
                address = owner + control.breaker_offset
                flags = self._read(address, 1)[0] | control.poke_bit
                os.pwrite(self._memory, bytes([flags]), address)

        ptrace.while_stopped(self._pid, post)
