"""Tell from a binary's unwinding tables whether it keeps frame pointers."""

import itertools
import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path

# For each ELF machine, the call-frame instructions of a function that has
# a frame, and of one that links it to its caller's. On x86_64: "the CFA is
# at offset 16", then "and based on rbp". On aarch64: "x30 is saved", and
# "x29 is saved just below".
_SIGNS = {
    62: (
        re.compile(rb"\x0e\x10"),
        re.compile(rb"\x86\x02.{1,3}\x0d\x06", re.S),
    ),
    183: (re.compile(rb"\x9e"), re.compile(rb"\x9d.{1,2}\x9e", re.S)),
}
_ENOUGH_FUNCTIONS = 2000
_HEADER = struct.Struct("<4sB13xH20xQ12xHH")
_SECTION = struct.Struct("<I20xQQ24x")


def _eh_frame(data: mmap.mmap) -> tuple[int, int]:
    *_, table, count, names_index = _HEADER.unpack_from(data)
    sections = [
        _SECTION.unpack_from(data, table + index * _SECTION.size)
        for index in range(count)
    ]
    names = sections[names_index][1]
    wanted = b".eh_frame\0"
    for name, offset, size in sections:
        if data[names + name : names + name + len(wanted)] == wanted:
            return offset, offset + size
    return 0, 0


def _functions(data: mmap.mmap) -> Iterator[bytes]:
    """Yield the instructions that describe each function."""
    at, end = _eh_frame(data)
    while at + 8 <= end:
        length, is_function = struct.unpack_from("<II", data, at)
        if is_function:
            # Two words of the entry's own, then the code's start and size.
            yield data[at + 16 : at + 4 + length]
        at += 4 + length


def lacks_frame_pointers(path: Path) -> bool:
    """Say whether most functions do; False if it is no binary we know."""
    try:
        with (
            open(path, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            magic, word_size, machine, *_ = _HEADER.unpack_from(data)
            if (magic, word_size) != (b"\x7fELF", 2):
                return False
            has_frame, links_frame = _SIGNS[machine]
            functions = itertools.islice(_functions(data), _ENOUGH_FUNCTIONS)
            framed = list(filter(has_frame.search, functions))
    except (OSError, ValueError, LookupError, struct.error):
        return False
    linked = sum(1 for function in framed if links_frame.search(function))
    # The PLT, which is in every binary, looks like a frame that is not linked.
    return 2 * linked < len(framed) - 1
