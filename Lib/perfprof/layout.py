"""Where one perf event keeps the fields of its records."""

import itertools
import mmap
import os
import struct

from . import wire
from .events import Sample, Setup

_DEFAULT_MAX_STACK = 127
# Leaves room in a record of 64 KiB for what is added on the way to perf.
_LARGEST_BODY = 0xFFFF - 128
_READ_TIMES, _READ_GROUP, _READ_PER_VALUE = 0b11, 0b1000, 0b10100
_BRANCH_INDEX, _BRANCH_COUNTERS = 1 << 17, 1 << 19
# Two entries of the vector that the kernel puts above a program's first
# frame: AT_PAGESZ and AT_CLKTCK.
_AUXV = struct.pack("=4Q", 6, mmap.PAGESIZE, 17, os.sysconf("SC_CLK_TCK"))

_u64 = wire.U64.unpack_from


class Layout:
    """The meaning of a struct perf_event_attr."""

    def __init__(self, attributes: bytes) -> None:
        (
            kind,
            _,
            config,
            self._fields,
            self._read_format,
            self._flags,
            self._branch_format,
            self._register_mask,
            _,
            max_stack,
        ) = wire.ATTRIBUTES.unpack_from(attributes + bytes(64))
        # The upper half of config tells apart the CPU types of one machine.
        self.counter = (kind, config & 0xFFFFFFFF)
        self.has_stacks = bool(
            self._fields & wire.CALLCHAIN and self._fields & wire.TID
        ) and self.counter != (wire.SOFTWARE, wire.DUMMY)
        self._dwarf = bool(
            self._fields & wire.REGISTERS and self._fields & wire.STACK
        )
        self._max_stack = max_stack or _DEFAULT_MAX_STACK
        self._environment_size = 0
        self._misses = itertools.count()

        before = wire.IDENTIFIER | wire.IP
        self._pid_at = 8 + self._size(before)
        before |= wire.TID | wire.TIME | wire.ADDR
        tail = wire.ID | wire.STREAM_ID | wire.CPU
        self._chain_at = 8 + self._size(before | tail | wire.PERIOD)
        self._time_from_end = self._size(wire.TIME | tail | wire.IDENTIFIER)
        if self._fields & wire.IDENTIFIER:
            self._id_at, self._id_from_end = 8, 8
        else:
            self._id_at = 8 + self._size(before)
            self._id_from_end = self._size(tail)

    def _size(self, fields: int) -> int:
        return 8 * int.bit_count(self._fields & fields)

    def setup(self) -> Setup:
        sees_kernel = not self._flags & wire.EXCLUDE_KERNEL
        return Setup(-1, self._dwarf, self._register_mask, sees_kernel)

    def event_id(self, kind: int, record: memoryview) -> int:
        """Return the ID that says which event a record belongs to."""
        if kind == wire.SAMPLE:
            return int(_u64(record, self._id_at)[0])
        return int(_u64(record, -max(self._id_from_end, 8))[0])

    def time(self, record: memoryview) -> int:
        """Return the time of a record other than a sample, or else 0."""
        if self._flags & wire.SAMPLE_ID_ALL and self._fields & wire.TIME:
            return int(_u64(record, -self._time_from_end)[0])
        return 0

    def sample(self, misc: int, record: memoryview) -> Sample:
        (pid,) = wire.U32.unpack_from(record, self._pid_at)
        time = 0
        if self._fields & wire.TIME:
            (time,) = _u64(record, self._pid_at + 8)
        start = self._chain_at
        if self._fields & wire.READ:
            start = self._skip_counts(record, start)
        (depth,) = _u64(record, start)
        end = start + 8 + 8 * depth
        if end > len(record):
            raise ValueError("a call chain is longer than its sample")
        chain = record[start:end].tobytes()
        if not self._dwarf:
            full = depth >= self._max_stack
            return Sample(time, pid, misc, chain, b"", b"", full)

        start = self._skip_payloads(record, end)
        end = start + 8
        if _u64(record, start)[0]:
            end += 8 * self._register_mask.bit_count()
        registers = record[start:end].tobytes()
        (room,) = _u64(record, end)
        used = _u64(record, end + 8 + room)[0] if room else 0
        kept = min(used, _LARGEST_BODY - len(chain) - len(registers) - 16)
        stack = self._frames_only(record[end + 8 : end + 8 + (kept & ~7)])
        full = 0 < room <= used
        return Sample(time, pid, misc, chain, registers, stack, full)

    def _frames_only(self, copy: memoryview) -> bytes:
        """Drop what lies above a main thread's frames: most of its stack."""
        end = len(copy) - self._environment_size
        if end >= 0 and copy[end : end + len(_AUXV)].tobytes() == _AUXV:
            return copy[:end].tobytes()
        stack = copy.tobytes()
        # Searching is slow, and finds nothing in other threads.
        if next(self._misses) % 64 == 0 and (end := stack.rfind(_AUXV)) >= 0:
            self._environment_size = len(stack) - end
        return stack

    def _skip_counts(self, record: memoryview, at: int) -> int:
        values = 1
        if self._read_format & _READ_GROUP:
            (values,) = _u64(record, at)
            at += 8
        times = (self._read_format & _READ_TIMES).bit_count()
        extras = (self._read_format & _READ_PER_VALUE).bit_count()
        return int(at + 8 * (times + values * (1 + extras)))

    def _skip_payloads(self, record: memoryview, at: int) -> int:
        if self._fields & wire.RAW:
            at += 4 + wire.U32.unpack_from(record, at)[0]
        if self._fields & wire.BRANCHES:
            (branches,) = _u64(record, at)
            at += 16 if self._branch_format & _BRANCH_INDEX else 8
            with_counters = self._branch_format & _BRANCH_COUNTERS
            at += branches * (32 if with_counters else 24)
        return at
