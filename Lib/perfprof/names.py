"""Names of generated code, from perf maps and jitdump files."""

import bisect
import os
import re
import stat
import struct
import weakref
from collections.abc import Iterator

PYTHON_PREFIX = "py::"

_Entry = tuple[int, int, bytes]

_MAP_LINE = re.compile(
    rb"^(?:0x)?([\da-fA-F]+) (?:0x)?([\da-fA-F]+) (.+)", re.M
)
_DUMP_MAGIC = struct.pack("=I", 0x4A695444)
# The file's header and each record: a type, then a size at these offsets.
_DUMP_HEADER, _DUMP_RECORD = struct.Struct("=I4xI"), struct.Struct("=II")
_CODE_LOAD, _LOAD_FIELDS = 0, struct.Struct("=32xQQ8x")


class _Source:
    """A file that may still be growing. It is held open, as it may go."""

    def __init__(self, descriptor: int) -> None:
        weakref.finalize(self, os.close, descriptor)
        self._descriptor = descriptor
        self._offset = 0

    def new_entries(self) -> Iterator[_Entry]:
        size = os.fstat(self._descriptor).st_size
        if size <= self._offset:
            return
        is_dump = os.pread(self._descriptor, 4, 0) == _DUMP_MAGIC
        data = os.pread(self._descriptor, size - self._offset, self._offset)
        yield from self._parse_dump(data) if is_dump else self._parse_map(data)

    def _parse_map(self, data: bytes) -> Iterator[_Entry]:
        whole = data.rfind(b"\n") + 1
        self._offset += whole
        for start, size, name in _MAP_LINE.findall(data, 0, whole):
            yield int(start, 16), int(size, 16), name

    def _parse_dump(self, data: bytes) -> Iterator[_Entry]:
        at = 0
        while at + _DUMP_HEADER.size <= len(data):
            header = _DUMP_RECORD if self._offset else _DUMP_HEADER
            kind, size = header.unpack_from(data, at)
            if not 0 < size <= len(data) - at:
                return
            record = data[at : at + size]
            at += size
            self._offset += size
            if kind == _CODE_LOAD and size > _LOAD_FIELDS.size:
                start, length = _LOAD_FIELDS.unpack_from(record)
                name = record[_LOAD_FIELDS.size :].partition(b"\0")[0]
                yield start, length, name


class Names:
    """All that one process has named, read no sooner than it is needed."""

    def __init__(self) -> None:
        # Whether the process may be writing its file at this moment.
        self.growing = False
        self._paths: set[str] = set()
        self._sources: dict[tuple[int, int], _Source] = {}
        self._entries: dict[int, tuple[int, bytes]] = {}
        self._starts: list[int] = []

    def follow(self, path: str) -> None:
        self._paths.add(path)
        self._open_files()

    def _open_files(self) -> None:
        """Get hold of files that have appeared or been replaced."""
        # Anybody may have put a link or a pipe in /tmp.
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        for path in self._paths:
            try:
                status = os.lstat(path)
                key = (status.st_dev, status.st_ino)
                if stat.S_ISREG(status.st_mode) and key not in self._sources:
                    self._sources[key] = _Source(os.open(path, flags))
            except OSError:
                continue

    def find(self, address: int) -> str | None:
        name = self._last_in(address, address + 1)
        return None if name is None else name.decode(errors="replace")

    def has_python(self, start: int, end: int) -> bool:
        name = self._last_in(start, end) or b""
        return name.startswith(PYTHON_PREFIX.encode())

    def _last_in(self, start: int, end: int) -> bytes | None:
        return self._search(start, end) or (
            self._search(start, end) if self._read_more() else None
        )

    def _search(self, start: int, end: int) -> bytes | None:
        index = bisect.bisect_left(self._starts, end)
        if not index:
            return None
        entry_end, name = self._entries[self._starts[index - 1]]
        return name if entry_end > start else None

    def _read_more(self) -> bool:
        self._open_files()
        entries = {
            start: (start + size, name)
            for source in self._sources.values()
            for start, size, name in source.new_entries()
        }
        if entries:
            self._starts += entries.keys() - self._entries.keys()
            self._starts.sort()
            self._entries.update(entries)
        return bool(entries)
