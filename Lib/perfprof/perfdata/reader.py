"""Makes a profile of a recording that plain perf wrote."""

import os
import struct
from collections.abc import Callable
from contextlib import ExitStack
from typing import BinaryIO

from ..host.native import native
from ..host.progress import Progress
from ..model.errors import Error
from ..model.profile import SECOND, Profile
from ..target import advice, sources
from ..target.collector import Collector
from ..target.files import OWN_ROOT
from .header import RECORD_HEADER, TRUNCATED, Event, read_header

# perf's own kinds of record.
_FIRST_OWN, _ATTRIBUTE, _TRACING_DATA, _ROUND = 64, 64, 66, 68
_AUXTRACE, _COMPRESSED, _COMPRESSED_PADDED = 71, 81, 83
_PIECE = 1 << 20
_END_OF_TIME = 2**64 - 1
# How far out of order one file of `perf record --threads` can be.
_SHARD_SLACK = 2 * SECOND


class _Stream:
    """Cuts a stream of bytes into records."""

    def __init__(self, recording: "_Recording") -> None:
        self.latest = 0
        self._recording = recording
        self._pending = b""
        self._skip = 0
        self._inner: _Stream | None = None
        self._decompress: Callable[[bytes], bytes] | None = None

    @property
    def in_mid_record(self) -> bool:
        return bool(self._pending or self._skip)

    def feed(self, piece: bytes) -> None:
        data = memoryview(self._pending + piece)
        while data:
            if self._skip:
                skipped = min(self._skip, len(data))
                data, self._skip = data[skipped:], self._skip - skipped
            taken, latest = self._recording.queue.feed(data)
            self.latest = max(self.latest, latest)
            data = data[taken:]
            if len(data) < RECORD_HEADER.size:
                break
            kind, _, size = RECORD_HEADER.unpack_from(data)
            if kind < _FIRST_OWN or size > len(data):
                break
            self._handle(kind, bytes(data[RECORD_HEADER.size : size]))
            data = data[size:]
        self._pending = bytes(data)

    def _handle(self, kind: int, body: bytes) -> None:
        if kind == _ATTRIBUTE:
            (size,) = struct.unpack_from("=4xI", body)
            self._recording.add_event(Event(body[:size], body[size:]))
        elif kind == _ROUND:
            self._recording.end_round(self.latest)
        elif kind in (_TRACING_DATA, _AUXTRACE):
            (self._skip,) = struct.unpack_from("=I", body)
        elif kind in (_COMPRESSED, _COMPRESSED_PADDED):
            if kind == _COMPRESSED_PADDED:
                body = body[8:][: struct.unpack_from("=Q", body)[0]]
            if self._inner is None or self._decompress is None:
                if self is self._recording.innermost:
                    raise ValueError("compressed data within compressed data")
                from .zstd import Decompressor

                self._inner = self._recording.innermost = _Stream(
                    self._recording
                )
                self._decompress = Decompressor().decompress
            self._inner.feed(self._decompress(body))
            self.latest = max(self.latest, self._inner.latest)


class _Recording:
    def __init__(self, folder: str, build_ids: dict[str, bytes]) -> None:
        self.queue = native.Queue()
        self.has_shards = False
        self.innermost: _Stream | None = None
        self.shown: Event | None = None
        self.collector: Collector | None = None
        self._folder = folder
        self._build_ids = build_ids
        self._last_round = 0

    def add_event(self, event: Event) -> None:
        is_shown = self.shown is None and event.takes_samples
        if is_shown:
            event.check()
            self.shown = event
            self.collector = Collector(
                event.period or SECOND // 1000, True, self._folder
            )
            self.collector.processes.build_ids = self._build_ids
        self.queue.add_event(event.attribute, event.ids, is_shown)

    def end_round(self, latest: int) -> None:
        """perf has read every CPU's buffer once more. So nothing that follows
        is older than the newest record of the round before."""
        if not self.has_shards:
            self.release(self._last_round)
            self._last_round = latest

    def release(self, until: int) -> None:
        if self.collector:
            self.queue.release(self.collector.unwinder, max(until, 0))


def read(file: BinaryIO, path: str, shards: list[str]) -> Profile:
    """`shards` are the further files of a `perf record --threads` folder."""
    header = read_header(file)
    recording = _Recording(
        os.path.dirname(os.path.abspath(path)), header.build_ids
    )
    recording.has_shards = bool(shards)
    with ExitStack() as stack:
        files = [file, *(stack.enter_context(open(s, "rb")) for s in shards)]
        try:
            for event in header.events:
                recording.add_event(event)
            _read_all(recording, files, header.size)
        except (ValueError, struct.error, OverflowError) as error:
            raise Error(f"the recording is damaged: {error}") from None
    if recording.collector is None or recording.shown is None:
        raise Error("the recording holds no events")
    return _finish(recording.collector, recording.shown, path)


def _read_all(
    recording: _Recording, files: list[BinaryIO], size: int | None
) -> None:
    streams = {_Stream(recording): file for file in files}
    left = {files[0]: size}
    done = 0
    with Progress() as progress:
        while streams:
            stream = min(streams, key=lambda stream: stream.latest)
            if recording.has_shards:
                recording.release(stream.latest - _SHARD_SLACK)
            file = streams[stream]
            limit = left.get(file)
            piece = file.read(_PIECE if limit is None else min(_PIECE, limit))
            if limit is not None:
                left[file] = limit - len(piece)
            if piece:
                stream.feed(piece)
            elif stream.in_mid_record:
                raise Error(TRUNCATED)
            else:
                del streams[stream]
            done += len(piece)
            progress.show(f"Reading the recording: {done >> 20:,} MiB")
    recording.release(_END_OF_TIME)


def _finish(collector: Collector, event: Event, path: str) -> Profile:
    profile = collector.take(os.path.basename(path), collector.time, "cpu")
    if not profile.entries:
        raise Error("the recording holds no samples")
    profile.is_timed = event.period is not None
    profile.notes = advice.notes(profile, collector, event.stack_size, {})
    if collector.other_samples:
        profile.notes.append(
            f"{collector.other_samples:,} samples of other events are left "
            "out: the profile shows the recording's first event."
        )
    if os.path.exists(path):
        began = os.stat(path).st_mtime - profile.duration / SECOND
        profile.started = round(began * SECOND)
        sources.add_sources(profile, [OWN_ROOT], began)
    return profile
