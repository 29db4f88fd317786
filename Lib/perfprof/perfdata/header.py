"""The start of a perf.data file, and its events' attributes."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ..model.errors import Error
from ..model.profile import SECOND

MAGIC = b"PERFILE2"
PIPE_HEADER = MAGIC + struct.pack("=Q", 16)
RECORD_HEADER = struct.Struct("=IHH")
TRUNCATED = (
    "the recording is truncated: the disk may have filled, or the file "
    "was copied in part"
)

_FILE_HEADER = struct.Struct("=5Q16xQ24x")
_SECTION = struct.Struct("=2Q")
_ATTRIBUTE = struct.Struct("=2I3Q8xQ40xI")
_BUILD_IDS, _ARCHITECTURE = 2, 6
_SOFTWARE, _CLOCKS, _DUMMY = 1, (0, 1), 9
_IS_FREQUENCY, _DEFERS_CALLCHAIN = 1 << 10, 1 << 38
_TID, _CALLCHAIN, _STACK = 1 << 1, 1 << 5, 1 << 13
_BUILD_ID_HAS_SIZE = 1 << 15


class Event(NamedTuple):
    attribute: bytes
    ids: bytes

    def _unpack(self) -> tuple[int, ...]:
        return _ATTRIBUTE.unpack_from(
            self.attribute.ljust(_ATTRIBUTE.size, b"\0")
        )

    @property
    def takes_samples(self) -> bool:
        kind, _, config, *_ = self._unpack()
        return (kind, config) != (_SOFTWARE, _DUMMY)

    @property
    def period(self) -> int | None:
        """Nanoseconds of CPU time for each sample, if it counts time."""
        kind, _, config, rate, _, flags, _ = self._unpack()
        if rate and flags & _IS_FREQUENCY:
            return max(SECOND // rate, 1)
        return (
            rate if rate and kind == _SOFTWARE and config in _CLOCKS else None
        )

    @property
    def stack_size(self) -> int:
        *_, fields, _, size = self._unpack()
        return size if fields & _STACK else 0

    def check(self) -> None:
        *_, fields, flags, _ = self._unpack()
        if not fields & (_CALLCHAIN | _STACK) or not fields & _TID:
            raise Error(
                "the recording has no call stacks: record with -g or "
                "--call-graph dwarf"
            )
        if flags & _DEFERS_CALLCHAIN:
            raise Error(
                "its call chains are deferred (--call-graph fp,defer), which "
                "perfprof cannot read: record with -g or --call-graph dwarf"
            )


class Header(NamedTuple):
    events: list[Event]
    build_ids: dict[str, bytes]
    size: int | None  # of the data; None in a pipe


def read_header(file: BinaryIO) -> Header:
    """Leave the file at the first record."""
    start = file.read(len(PIPE_HEADER))
    if start == PIPE_HEADER:
        return Header([], {}, None)
    _check_magic(start)
    if not file.seekable():
        raise Error("only the output of `perf record -o -` can be piped in")
    header = _section(file, len(start), _FILE_HEADER.size)
    entry_size, table_at, table_size, data_at, data_size, features = (
        _FILE_HEADER.unpack(header)
    )
    if not data_size:
        raise Error(
            "the recording is unfinished: perf is still writing it, or was "
            "killed (stop perf with Ctrl-C or SIGTERM)"
        )
    if entry_size <= _SECTION.size or table_size % entry_size:
        raise Error("the recording is damaged: its header makes no sense")
    events = []
    for at in range(table_at, table_at + table_size, entry_size):
        entry = _section(file, at, entry_size)
        attribute, ids = entry[: -_SECTION.size], entry[-_SECTION.size :]
        events.append(Event(attribute, _section(file, *_SECTION.unpack(ids))))
    present = [bit for bit in range(64) if features >> bit & 1]
    table = _section(file, data_at + data_size, len(present) * _SECTION.size)
    sections = {
        bit: _section(file, *place)
        for bit, place in zip(
            present, _SECTION.iter_unpack(table), strict=True
        )
    }
    _check_architecture(sections.get(_ARCHITECTURE, b""))
    file.seek(data_at)
    return Header(
        events, dict(_build_ids(sections.get(_BUILD_IDS, b""))), data_size
    )


def _check_magic(start: bytes) -> None:
    if start.startswith(MAGIC[::-1]):
        raise Error("it was recorded on a machine of the other byte order")
    if not MAGIC.startswith(start[: len(MAGIC)]):
        raise Error(
            "this is not a perf recording: give the perf.data file that "
            "`perf record` wrote"
        )


def _check_architecture(section: bytes) -> None:
    name = os.fsdecode(section[4:].partition(b"\0")[0])
    if name and name != os.uname().machine:
        raise Error(
            f"it was recorded on {name} and this machine is "
            f"{os.uname().machine}: make the report where it was recorded"
        )


def _section(file: BinaryIO, offset: int, size: int) -> bytes:
    if offset + size > os.fstat(file.fileno()).st_size:
        raise Error(TRUNCATED)
    file.seek(offset)
    return file.read(size)


def _build_ids(section: bytes) -> Iterator[tuple[str, bytes]]:
    at = 0
    while at + RECORD_HEADER.size <= len(section):
        _, misc, size = RECORD_HEADER.unpack_from(section, at)
        body = section[at + RECORD_HEADER.size : at + size]
        if len(body) <= 28:
            raise Error("the recording is damaged: it has a bad build ID")
        path = os.fsdecode(body[28:].partition(b"\0")[0])
        if path != "[vdso]":
            yield (
                path,
                body[4:24][: body[24] if misc & _BUILD_ID_HAS_SIZE else 20],
            )
        at += size
