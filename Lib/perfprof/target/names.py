"""Names of generated code, from perf maps and jitdumps, and the kernel's."""

import fcntl
import os
import re
import time
from contextlib import suppress
from typing import BinaryIO

from ..host import procfs
from ..host.native import native
from ..model import frames
from ..model.frames import Frame, Kind
from .files import open_regular

_PIECE = 4 << 20
_SIGNATURE = b"py::<cpython-perf>:"
_NAMELESS_FILE = re.compile(
    r"(/memfd:)?/tmp/(perf-\d+\.map|jit-\d+\.dump) \(deleted\)"
)
_MARKERS = {
    "py::<frames omitted>:": (frames.OMITTED, native.CODE_OMITTED),
    "py::<unnamed>:": (frames.UNNAMED, 0),
    "py::<task>:": (frames.TASK, 0),
}
# How often to look through a process's descriptors, which can be many.
_SEARCH_SECONDS = 0.5


def python_frame(
    entry: str, first_line: int = 0, line: int = 0
) -> tuple[Frame, int]:
    """The frame and flags for py::QUALNAME:FILENAME."""
    if entry in _MARKERS:
        frame, flags = _MARKERS[entry]
    else:
        name, _, file = entry.removeprefix("py::").partition(":")
        frame, flags = Frame(Kind.PYTHON, name, file, first_line, line), 0
    return frame, flags | native.CODE_PYTHON


def _split_line(entry: str) -> tuple[str, int]:
    name, _, line = entry.rpartition(":")
    is_number = line.isascii() and line.isdecimal() and len(line) < 10
    return (name, int(line)) if is_number else (entry, 0)


class GeneratedNames:
    """All that one process has named, read no sooner than it is needed."""

    def __init__(self, live_pid: int | None) -> None:
        self.paths: set[str] = set()
        # An answer so far may change when the files grow.
        self.may_change = False
        self._pid = live_pid
        self._symbols = native.Symbols()
        self._offsets: dict[tuple[int, int], int] = {}
        # Files without a name in /tmp, which end with the process.
        self._held: dict[str, BinaryIO] = {}
        self._next_search = 0.0

    def __del__(self) -> None:
        for file in self._held.values():
            file.close()

    def describe(self, address: int) -> tuple[Frame, int]:
        found = self._symbols.find(address)
        if found is None and self.read_more():
            found = self._symbols.find(address)
        if found is None and time.monotonic() >= self._next_search:
            self.hold_nameless_files()
            found = self._symbols.find(address) if self.read_more() else None
        if found is None or not found[0].startswith("py::"):
            self.may_change = True
            if found is None:
                return frames.GENERATED, native.CODE_NAMELESS
            return Frame(Kind.LIBRARY, found[0]), 0
        name, start, line, first_entry, first_line = found
        if first_entry is None:
            frame, flags = python_frame(name, first_line)
            # A return address is looked up one byte early.
            is_coarse = address + 1 - start == native.COARSE_OFFSET
            return frame, flags | (native.CODE_COARSE if is_coarse else 0)
        if not line:
            name, line = _split_line(name)
            first_line = _split_line(first_entry)[1]
        return python_frame(name, first_line, line)

    def hold_nameless_files(self) -> None:
        self._next_search = time.monotonic() + _SEARCH_SECONDS
        folder = f"/proc/{self._pid}/fd"
        with suppress(OSError):
            for number in os.listdir(folder) if self._pid else ():
                with suppress(OSError):
                    link = f"{folder}/{number}"
                    target = os.readlink(link)
                    if _NAMELESS_FILE.fullmatch(target) and (
                        file := open_regular(link)
                    ):
                        if target in self._held:
                            self._held[target].close()
                        self._held[target] = file

    def read_more(self) -> bool:
        """Say whether the files had anything new."""
        found = [self._read(file, path) for path, file in self._held.items()]
        for path in self.paths:
            # Anybody may have put a link in /tmp.
            if file := open_regular(path, follow=False):
                with file:
                    found.append(self._read(file, path))
        return any(found)

    def _read(self, file: BinaryIO, path: str) -> bool:
        status = os.fstat(file.fileno())
        key = status.st_dev, status.st_ino
        start = offset = self._offsets.get(key, 0)
        if status.st_size < offset:
            start = offset = 0
        is_dump = path.removesuffix(procfs.DELETED).endswith(".dump")
        format = native.SYMBOLS_JITDUMP if is_dump else native.SYMBOLS_MAP
        while offset < status.st_size:
            size = min(status.st_size - offset, _PIECE)
            taken = self._symbols.feed(
                format, os.pread(file.fileno(), size, offset)
            )
            if not taken:
                break
            offset += taken
        self._offsets[key] = offset
        return offset > start

    def remove_files(self) -> None:
        """Delete those that cpython-perf wrote and that no process holds."""
        for path in self.paths:
            if file := open_regular(path, follow=False):
                with file, suppress(OSError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if _SIGNATURE in file.read(1024):
                        os.unlink(path)


class KernelNames:
    def __init__(self) -> None:
        self._symbols: native.Symbols | None = None
        # Addresses mean nothing under another kernel, or after a reboot.
        self.is_same_kernel = True

    def _table(self) -> native.Symbols:
        if self._symbols is None:
            self._symbols = native.Symbols()
            with suppress(OSError):
                text = procfs.read("/proc/kallsyms")
                self._symbols.feed(native.SYMBOLS_KALLSYMS, text)
        return self._symbols

    def expect_symbol_at(self, address: int) -> None:
        """Say where some function was when the recording was made."""
        found = self._table().find(address)
        self.is_same_kernel = not address or (
            found is not None and found[1] == address
        )

    def frame(self, address: int) -> Frame:
        found = self._table().find(address) if self.is_same_kernel else None
        return Frame(
            Kind.KERNEL, found[0] if found else "[kernel]", "[kernel]"
        )
