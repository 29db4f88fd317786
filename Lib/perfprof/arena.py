"""Lead perf's DWARF unwinder through the Python frames.

Each Python frame is a frame-pointer record whose return address lies in
the arena, an anonymous mapping with no unwinding rules. And the rules of
the trampoline, which comes first, step over the records. So perf is told
that a small ELF file is mapped over the arena, whose one rule is to follow
the frame pointer, and in each copy of a stack the return addresses into
the trampoline are changed to addresses in that file.
"""

import platform
import struct
import sys
from mmap import PROT_EXEC, PROT_READ
from typing import NamedTuple

from . import trampoline, wire
from .events import Mapping

# The runtime keeps the arena's surroundings free, so the file's one page
# goes just below it. The page ends with the trampoline's stand-in.
PAGE_SIZE = 4096
STAND_IN = PAGE_SIZE - trampoline.SIZE
SPAN = PAGE_SIZE + (128 << 20)

# ELF machine, then DWARF numbers: frame pointer, return address.
_MACHINES = {"x86_64": (62, 6, 16), "aarch64": (183, 29, 30)}


class Arena(NamedTuple):
    start: int
    trampoline: int

    @property
    def base(self) -> int:
        return self.start - PAGE_SIZE

    def holds(self, address: int) -> bool:
        return self.base <= address < self.base + SPAN

    def mapping(self, path: str) -> Mapping:
        access = PROT_READ | PROT_EXEC
        end = self.base + SPAN
        return Mapping(0, 0, self.base, end, 0, access, path, wire.MISC_USER)

    def redirect(self, stack: bytes) -> bytes:
        stand_in = self.base + STAND_IN
        return stack.replace(_middle(self.trampoline), _middle(stand_in))


def _middle(address: int) -> bytes:
    """Drop an address's low byte, and the two that aarch64 may sign."""
    return (address >> 8).to_bytes(5, sys.byteorder)


def is_supported() -> bool:
    return platform.machine() in _MACHINES


def _frame_entry(body: bytes) -> bytes:
    body += bytes(-(len(body) + 4) % 8)
    return wire.U32.pack(len(body)) + body


def _unwind_tables(address: int) -> tuple[bytes, bytes]:
    """Return .eh_frame_hdr and .eh_frame, for that order at `address`."""
    _, frame_pointer, return_address = _MACHINES[platform.machine()]
    def_cfa, saved_at = 0x0C, 0x80
    relative_to_self, relative_to_table, unsigned = 0x1B, 0x3B, 0x03
    minus_eight = 0x78
    common = _frame_entry(
        bytes(4)
        + b"\1zR\0"
        + bytes([1, minus_eight, return_address, 1, relative_to_self])
        + bytes([def_cfa, frame_pointer, 16])
        + bytes([saved_at | return_address, 1, saved_at | frame_pointer, 2])
    )
    table = struct.Struct("=4BiIii4x")
    entry_at = table.size + len(common)
    code = STAND_IN - address
    entry = _frame_entry(
        struct.pack(
            "=IiIB", len(common) + 4, code - entry_at - 8, SPAN - STAND_IN, 0
        )
    )
    encodings = (relative_to_self, unsigned, relative_to_table)
    index = table.pack(1, *encodings, table.size - 4, 1, code, entry_at)
    return index, common + entry + bytes(4)


def elf_file() -> bytes:
    """Build the file, in which every address equals its offset."""
    header = struct.Struct("=4s3B9xHHI8xQQ4x6H")
    segment = struct.Struct("=II6Q")
    section = struct.Struct("=II4Q8xQ8x")
    load, unwind_index, program_bits, strings = 1, 0x6474E550, 1, 3
    shared_object, allocated, readable, executable = 3, 2, 4, 1

    index_at = header.size + 2 * segment.size
    index, frames = _unwind_tables(index_at)
    names = b"\0.eh_frame_hdr\0.eh_frame\0.shstrtab\0"
    body, sections = b"", bytes(section.size)
    for name, kind, flags, data in (
        (b".eh_frame_hdr\0", program_bits, allocated, index),
        (b".eh_frame\0", program_bits, allocated, frames),
        (b".shstrtab\0", strings, 0, names),
    ):
        at = index_at + len(body)
        place = (at, at, len(data), 8)
        sections += section.pack(names.index(name), kind, flags, *place)
        body += data + bytes(-len(data) % 8)

    segments = segment.pack(
        load, readable | executable, 0, 0, 0, PAGE_SIZE, SPAN, PAGE_SIZE
    ) + segment.pack(
        unwind_index, readable, *[index_at] * 3, *[len(index)] * 2, 4
    )
    start = header.pack(
        *(b"\x7fELF", 2, 1, 1),  # 64 bits, little-endian, version 1
        *(shared_object, _MACHINES[platform.machine()][0], 1),
        *(header.size, index_at + len(body), header.size),
        *(segment.size, 2, section.size, 4, 3),
    )
    return (start + segments + body + sections).ljust(PAGE_SIZE, b"\0")
