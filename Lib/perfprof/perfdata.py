"""Read a perf.data file, in any of the forms that perf writes."""

import heapq
import itertools
import os
import platform
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from . import wire
from .decode import Decoder
from .errors import Error
from .events import Event
from .order import Sorter, event_time

PIECE_SIZE = 1 << 18

# After the magic and the header's size: the size of one entry in the table
# of events, offset and size of that table and of the data, feature bits.
_FILE_HEADER = struct.Struct("=5Q16xQ24x")
_SECTION = struct.Struct("=QQ")
_BUILD_IDS, _KERNEL_RELEASE, _ARCHITECTURE = 2, 4, 6
_TRUNCATED = (
    "the recording is truncated: the disk may have filled, or the file "
    "was copied in part"
)


def read(path: Path, progress: Callable[[int], None]) -> Iterator[Event]:
    """Yield a recording's events in order of time.

    `progress` is told the size of each piece that has been read.
    """
    # `perf record --threads` writes a directory with a file per thread.
    shards = sorted(path.glob("data.[0-9]*")) if path.is_dir() else []
    with open(path / "data" if shards else path, "rb") as file:
        preamble, size = _read_preamble(file)
        streams = [_pieces(file, size), *map(_pieces_of, shards)]
        ordered = [_events(preamble, stream, progress) for stream in streams]
        if shards:
            yield from heapq.merge(*ordered, key=event_time)
        else:
            yield from ordered[0]


def _events(
    preamble: bytes, pieces: Iterable[bytes], progress: Callable[[int], None]
) -> Iterator[Event]:
    decoder, sorter = Decoder(), Sorter()
    for piece in itertools.chain([preamble], pieces):
        yield from sorter.sort(decoder.decode(piece))
        progress(len(piece))
    if decoder.in_mid_record:
        raise Error(_TRUNCATED)
    yield from sorter.rest()


def _pieces(file: BinaryIO, size: int = 1 << 63) -> Iterator[bytes]:
    while piece := file.read(min(size, PIECE_SIZE)):
        size -= len(piece)
        yield piece


def _pieces_of(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from _pieces(file)


def _read_preamble(file: BinaryIO) -> tuple[bytes, int]:
    """Go to the data; return what precedes it in a pipe, and its size."""
    start = file.read(len(wire.PIPE_HEADER))
    if start == wire.PIPE_HEADER:
        return start, 1 << 63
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

    preamble = wire.PIPE_HEADER
    for at in range(table_at, table_at + table_size, entry_size):
        entry = _section(file, at, entry_size)
        attributes, ids = entry[: -_SECTION.size], entry[-_SECTION.size :]
        body = attributes + _section(file, *_SECTION.unpack(ids))
        preamble += wire.record(wire.ATTR, 0, body)

    present = [bit for bit in range(64) if features >> bit & 1]
    table = _section(file, data_at + data_size, len(present) * _SECTION.size)
    sections = {
        bit: _section(file, *place)
        for bit, place in zip(
            present, _SECTION.iter_unpack(table), strict=True
        )
    }
    _check_architecture(_text(sections.get(_ARCHITECTURE, b"")))
    release = _text(sections.get(_KERNEL_RELEASE, b""))
    for build_id in _build_ids(sections.get(_BUILD_IDS, b"")):
        # With an ID for the vDSO, perf looks only in ~/.debug for it.
        if b"[vdso]" not in build_id or release != platform.release():
            preamble += build_id
    file.seek(data_at)
    return preamble, data_size


def _check_magic(start: bytes) -> None:
    if not start:
        raise Error("the file is empty")
    if start.startswith(wire.MAGIC[::-1]):
        raise Error("it was recorded on a machine of the other byte order")
    if not wire.MAGIC.startswith(start[: len(wire.MAGIC)]):
        raise Error(
            "this is not a perf recording: give the perf.data file that "
            "`perf record` wrote"
        )


def _text(section: bytes) -> str:
    return os.fsdecode(section[4:].partition(b"\0")[0])


def _check_architecture(name: str) -> None:
    if name and name != platform.machine():
        raise Error(
            f"it was recorded on {name} and this machine is "
            f"{platform.machine()}: make the report where it was recorded"
        )


def _section(file: BinaryIO, offset: int, size: int) -> bytes:
    if offset + size > os.fstat(file.fileno()).st_size:
        raise Error(_TRUNCATED)
    file.seek(offset)
    return file.read(size)


def _build_ids(section: bytes) -> Iterator[bytes]:
    """Yield the records that keep perf from using a changed binary."""
    at = 0
    while at + wire.HEADER.size <= len(section):
        _, misc, size = wire.HEADER.unpack_from(section, at)
        if size <= wire.HEADER.size:
            raise Error("the recording is damaged: it has a bad build ID")
        body = section[at + wire.HEADER.size : at + size]
        yield wire.record(wire.BUILD_ID, misc, body)
        at += size
