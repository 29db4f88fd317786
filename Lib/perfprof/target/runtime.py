"""Reads a live cpython-perf's memory, without stopping it.

The process runs on meanwhile, and is not trusted: every size and every chain
is bounded, and whatever makes no sense raises OSError.
"""

import bisect
import errno
import struct
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import NamedTuple

from ..host.native import native
from ..model.frames import Frame, Kind

_MOST_THREADS = 100_000
_MOST_FRAMES = 20_000
_LONGEST_NAME = 1024
_LARGEST_LINE_TABLE = 1 << 20
_MOST_CODES = 20_000
_ATTEMPTS = 3

_WORD = struct.Struct("=Q")
# An object's size follows its reference count and its type. A string's state
# follows its size and its hash.
_SIZE_AT, _STATE_AT = 16, 32
_ENCODINGS = {1: "latin-1", 2: "utf-16", 4: "utf-32"}
# The kinds of entry in a line table, from CPython's documentation of them.
_ONE_LINE, _NO_COLUMNS, _LONG_FORM, _NO_LOCATION = 10, 13, 14, 15


class Loop(NamedTuple):
    """One call of the eval loop."""

    anchor: int  # an address in its native frame
    current: int  # the address of its innermost frame
    frames: list[Frame]  # innermost first


class _Code(NamedTuple):
    frame: Frame
    starts: list[int]  # of each run of instructions, counted in code units
    lines: list[int]


def _nonsense() -> OSError:
    return OSError(errno.EAGAIN, "its memory changed while it was read")


def _number(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size], sys.byteorder)


def parse_control(data: bytes) -> SimpleNamespace:
    """The fields of a _PyPerfRemote, by name."""
    if len(data) < native.CONTROL_SIZE or not data.startswith(
        b"cpython-perf/"
    ):
        raise OSError(errno.EAGAIN, "its interpreter is not loaded")
    if not data.startswith(native.COOKIE.encode() + b"\0"):
        raise OSError(
            errno.EPROTO,
            "it runs another version of cpython-perf. Remedy: use that "
            "version's perfprof, or start the process with -X perf",
        )
    fields = native.CONTROL_FIELDS.items()
    return SimpleNamespace(**{name: _number(data, *at) for name, at in fields})


def decode_lines(table: bytes, first_line: int) -> tuple[list[int], list[int]]:
    """Return where each run of instructions starts, and its line."""
    starts, lines = [0], [first_line]
    position, line = 0, first_line
    for index, head in enumerate(table):
        # Only the first byte of an entry has its top bit set.
        if head & 0x80:
            kind = head >> 3 & 15
            if kind in (_NO_COLUMNS, _LONG_FORM):
                line += _signed_varint(table[index + 1 : index + 7])
            elif _ONE_LINE <= kind < _NO_COLUMNS:
                line += kind - _ONE_LINE
            if kind != _NO_LOCATION and 0 < line != lines[-1]:
                starts.append(position)
                lines.append(line)
            position += (head & 7) + 1
    return starts, lines


def _signed_varint(data: bytes) -> int:
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 63) << 6 * index
        if not byte & 64:
            break
    return -(value >> 1) if value & 1 else value >> 1


class Runtime:
    def __init__(self, pid: int, address: int) -> None:
        self.pid = pid
        self.address = address
        self._fixed: SimpleNamespace | None = None
        self._states: dict[int, int] = {}
        self._codes: dict[tuple[int, ...], _Code] = {}

    def control(self) -> SimpleNamespace:
        data = native.read_memory(self.pid, self.address, native.CONTROL_SIZE)
        return parse_control(data)

    @property
    def fixed(self) -> SimpleNamespace:
        """The same, for fields that never change once Python has started."""
        if self._fixed is None or not self._fixed.interpreters:
            self._fixed = self.control()
        return self._fixed

    def thread_names(self) -> dict[int, str]:
        control, size = self.control(), native.THREAD_NAME_SIZE
        count = min(control.thread_name_count, _MOST_THREADS)
        table = (
            self._read(control.thread_names, count * size) if count else b""
        )
        tid_at, tid_size = native.THREAD_NAME_FIELDS["tid"]
        name_at, name_size = native.THREAD_NAME_FIELDS["name"]
        return {
            _number(table, at + tid_at, tid_size): (
                table[at + name_at : at + name_at + name_size]
                .rstrip(b"\0")
                .decode(errors="replace")
            )
            for at in range(0, len(table), size)
        }

    def is_in_gil(self, address: int) -> bool:
        """Say whether a futex is part of the main interpreter's GIL."""
        return bool(0 <= address - self.fixed.gil < self.fixed.gil_size)

    def gil_holder(self) -> int | None:
        """The ID of the thread that holds it, as the process sees that."""
        layout = self.fixed
        state = self._word(layout.gil_holder)
        if not state or _number(self._read(layout.gil_locked, 4), 0, 4) != 1:
            return None
        return self._word(state + layout.thread_tid)

    def loops(self, tid: int, most: int = _MOST_FRAMES) -> list[Loop]:
        """A thread's eval loops, innermost first, with `most` frames at most.

        `tid` is the thread's ID as the process sees it.
        """
        for _ in range(_ATTEMPTS - 1):
            try:
                return list(self._loops(tid, most))
            except OSError as error:
                if error.errno not in (errno.EAGAIN, errno.EFAULT):
                    raise
        return list(self._loops(tid, most))

    def _loops(self, tid: int, most: int) -> Iterator[Loop]:
        layout = self.fixed
        state = self._state_of(tid)
        address = self._word(state + layout.thread_frame) if state else 0
        # A base has either a chain of _PyCFrames, or entry frames.
        cframe = address if layout.cframe_frame else 0
        outer = 0
        if cframe:
            address = self._word(cframe + layout.cframe_frame)
        loop = Loop(0, address, [])
        for _ in range(most):
            if not address:
                break
            if cframe and not loop.frames:
                previous = self._word(cframe + layout.cframe_previous)
                outer = self._word(previous + layout.cframe_frame)
            data = self._read(address, layout.frame_owner + 1)
            this, address = address, _number(data, layout.frame_previous, 8)
            is_entry = not cframe and data[-1] == layout.entry_owner
            if not is_entry and (frame := self._frame(data)):
                loop.frames.append(frame)
            if is_entry or (cframe and address == outer):
                yield loop._replace(anchor=cframe or this)
                loop = Loop(0, address, [])
                cframe = cframe and previous
        if loop.frames:
            yield loop

    def _state_of(self, tid: int) -> int:
        layout = self.fixed
        known = self._states.get(tid)
        try:
            if known and self._word(known + layout.thread_tid) == tid:
                return known
        except OSError:
            pass  # it has been freed
        self._states = {
            self._word(state + layout.thread_tid): state
            for interpreter in self._chain(
                layout.interpreters, layout.interp_next
            )
            for state in self._chain(
                interpreter + layout.interp_threads, layout.thread_next
            )
        }
        return self._states.get(tid, 0)

    def _chain(self, head: int, next_offset: int) -> Iterator[int]:
        seen: set[int] = set()
        node = self._word(head) if head else 0
        while node and node not in seen and len(seen) < _MOST_THREADS:
            seen.add(node)
            yield node
            node = self._word(node + next_offset)

    def _frame(self, data: bytes) -> Frame | None:
        layout = self.fixed
        address = _number(data, layout.frame_code, 8)
        code = self._code(address)
        instruction = _number(data, layout.frame_instruction, 8)
        index = max(instruction - address - layout.code_instructions, 0) // 2
        # The hidden frame under a specialised __init__ call has no source.
        if code.frame.name == code.frame.file == "__init__":
            return None
        line = code.lines[bisect.bisect(code.starts, index) - 1]
        return code.frame._replace(line=line)

    def _code(self, address: int) -> _Code:
        layout = self.fixed
        data = self._read(address, layout.code_instructions)
        # Another code object may have taken the address over.
        key = (
            *(address, _number(data, layout.code_first_line, 4)),
            *(
                _number(data, layout.code_qualname, 8),
                _number(data, layout.code_file, 8),
            ),
            _number(data, layout.code_line_table, 8),
        )
        if key not in self._codes:
            if len(self._codes) >= _MOST_CODES:
                self._codes.clear()
            _, first_line, name, file, table = key
            size = min(self._word(table + _SIZE_AT), _LARGEST_LINE_TABLE)
            lines = self._read(table + layout.bytes_data, size)
            frame = Frame(
                Kind.PYTHON, self._text(name), self._text(file), first_line
            )
            self._codes[key] = _Code(frame, *decode_lines(lines, first_line))
        return self._codes[key]

    def _text(self, address: int) -> str:
        head = self._read(address, _STATE_AT + 1)
        width, is_compact, is_ascii = (
            head[-1] >> 2 & 7,
            head[-1] & 32,
            head[-1] & 64,
        )
        if width not in _ENCODINGS:
            raise _nonsense()
        layout = self.fixed
        start = address + (
            layout.ascii_data if is_ascii else layout.compact_data
        )
        if not is_compact:
            start = self._word(address + layout.compact_data)
        length = min(_number(head, _SIZE_AT, 8), _LONGEST_NAME)
        return self._read(start, length * width).decode(
            _ENCODINGS[width], "replace"
        )

    def _word(self, address: int) -> int:
        return int(_WORD.unpack(self._read(address, 8))[0])

    def _read(self, address: int, size: int) -> bytes:
        if size > _MOST_THREADS * native.THREAD_NAME_SIZE:
            raise _nonsense()
        data = native.read_memory(self.pid, address, size) if size else b""
        if len(data) < size:
            raise _nonsense()
        return data
