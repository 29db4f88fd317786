"""Turn a stream in perf's pipe format into events."""

import mmap
import os
import struct
from collections.abc import Iterator

from . import events, wire
from .errors import Error
from .layout import Layout
from .zstd import Decompressor

_WITH_TIME = frozenset(
    (wire.MMAP, wire.MMAP2, wire.COMM, wire.FORK, wire.EXIT, wire.KSYMBOL)
)
# These are followed by data that their size does not include.
_WITH_PAYLOAD = {wire.TRACING_DATA: wire.U32, wire.AUXTRACE: wire.U64}


class _Splitter:
    """Cuts bytes into records, wherever the pieces happen to end."""

    def __init__(self, skip: int = 0) -> None:
        self._rest = b""
        self._skip = skip

    @property
    def in_mid_record(self) -> bool:
        return bool(self._rest or self._skip)

    def split(self, piece: bytes) -> Iterator[tuple[int, int, memoryview]]:
        data = memoryview(self._rest + piece)
        at, end = self._skip, len(data)
        while at + 8 <= end:
            kind, misc, size = wire.HEADER.unpack_from(data, at)
            if size < 8:
                raise ValueError("a record is shorter than its header")
            if at + size > end:
                break
            record = data[at : at + size]
            at += size
            if kind in _WITH_PAYLOAD:
                at += _WITH_PAYLOAD[kind].unpack_from(record, 8)[0]
            yield kind, misc, record
        self._rest, self._skip = bytes(data[at:]), max(at - end, 0)


class Decoder:
    """Decodes a stream piece by piece, in the order of its records."""

    def __init__(self) -> None:
        self._outer = _Splitter(skip=len(wire.PIPE_HEADER))
        self._inner = _Splitter()
        self._decompressor: Decompressor | None = None
        self._layouts: list[Layout] = []
        self._by_id: dict[int, Layout] = {}
        self._main: Layout | None = None

    @property
    def in_mid_record(self) -> bool:
        return self._outer.in_mid_record

    def decode(self, piece: bytes) -> Iterator[events.Event]:
        try:
            yield from self._decode(self._outer.split(piece))
        except (struct.error, ValueError, OverflowError) as error:
            raise Error(f"the recording is damaged: {error}") from None

    def _decode(
        self, records: Iterator[tuple[int, int, memoryview]]
    ) -> Iterator[events.Event]:
        for kind, misc, view in records:
            if kind == wire.ATTR:
                self._add_layout(bytes(view))
                continue
            if self._main is None:
                self._main = self._choose_layout()
                yield self._main.setup()
            if kind == wire.SAMPLE:
                layout = self._layout(kind, view)
                if layout.has_stacks and layout.counter == self._main.counter:
                    yield layout.sample(misc, view)
                else:
                    yield events.Unrelated(0)
                continue
            record = bytes(view)
            if kind in _WITH_TIME:
                if kind != wire.MMAP2 or not _is_heap(misc, record):
                    time = self._layout(kind, view).time(view)
                    yield _side_event(time, kind, misc, record)
            elif kind == wire.FINISHED_ROUND:
                yield events.Round(0)
            elif kind == wire.LOST:
                yield events.Lost(0, wire.U64.unpack_from(record, 16)[0])
            elif kind == wire.BUILD_ID:
                yield events.Verbatim(0, record)
            elif kind in (wire.COMPRESSED, wire.COMPRESSED2):
                data = self._decompress(kind, record)
                yield from self._decode(self._inner.split(data))

    def _add_layout(self, record: bytes) -> None:
        ids_at = 8 + wire.U32.unpack_from(record, 12)[0]
        layout = Layout(record[8:ids_at])
        self._layouts.append(layout)
        for (event_id,) in wire.U64.iter_unpack(record[ids_at:]):
            self._by_id[event_id] = layout

    def _choose_layout(self) -> Layout:
        for layout in self._layouts:
            if layout.has_stacks:
                return layout
        raise Error(
            "the recording has no call stacks: record with "
            "`perf record --call-graph dwarf` or `perf record -g`"
        )

    def _layout(self, kind: int, record: memoryview) -> Layout:
        first = self._layouts[0]
        if len(self._layouts) == 1:
            return first
        return self._by_id.get(first.event_id(kind, record), first)

    def _decompress(self, kind: int, record: bytes) -> bytes:
        if self._decompressor is None:
            self._decompressor = Decompressor()
        data = record[8:]
        if kind == wire.COMPRESSED2:
            data = data[8 : 8 + wire.U64.unpack_from(data)[0]]
        return self._decompressor.decompress(data)


def _is_heap(misc: int, record: bytes) -> bool:
    """DWARF mode records each allocation of memory, which nothing needs."""
    is_data = bool(misc & wire.MISC_VARIANT)
    return is_data and record.startswith((b"//anon", b"[heap]"), 72)


def _text(record: bytes, at: int) -> str:
    return os.fsdecode(record[at : record.index(0, at)])


def _side_event(
    time: int, kind: int, misc: int, record: bytes
) -> events.Event:
    variant = bool(misc & wire.MISC_VARIANT)
    if kind == wire.COMM:
        pid, tid = struct.unpack_from("=II", record, 8)
        return events.Command(time, pid, tid, _text(record, 16), variant)
    if kind in (wire.FORK, wire.EXIT):
        pid, parent, tid = struct.unpack_from("=III", record, 8)
        if kind == wire.EXIT:
            return events.Exit(time, pid, tid)
        return events.Fork(time, pid, tid, parent, not variant)
    if kind == wire.KSYMBOL or misc & wire.MISC_MODE != wire.MISC_USER:
        return events.Verbatim(time, record)

    pid, start, size, offset = struct.unpack_from("=I4xQQQ", record, 8)
    place = (time, pid, start, start + size, offset)
    if kind == wire.MMAP:
        protection = mmap.PROT_READ | (0 if variant else mmap.PROT_EXEC)
        return events.Mapping(*place, protection, _text(record, 40), misc)
    identity, protection = struct.unpack_from("=24sI", record, 40)
    path = _text(record, 72)
    return events.Mapping(*place, protection, path, misc, identity)
