"""Build a one-page ELF file that holds nothing but one unwinding rule.

In the file every address equals its offset.
"""

import struct
from mmap import PROT_EXEC, PROT_READ
from typing import NamedTuple

from . import wire
from .events import Mapping

PAGE_SIZE = 4096
# Call-frame instructions
DEF_CFA, SAVED_AT = 0x0C, 0x80

_HEADER = struct.Struct("=4s3B9xHHI8xQQ4x6H")
_SEGMENT = struct.Struct("=II6Q")
_SECTION = struct.Struct("=II4Q8xQ8x")
_INDEX = struct.Struct("=4BiIii4x")
_INDEX_AT = _HEADER.size + 2 * _SEGMENT.size

_SHARED_OBJECT = 3
_LOAD, _UNWIND_INDEX = 1, 0x6474E550
_EXECUTABLE, _READABLE = 1, 4
_PROGRAM_BITS, _STRINGS, _ALLOCATED = 1, 3, 2
# Encodings of a 32-bit value in the unwinding tables
_UNSIGNED, _FROM_ITSELF, _FROM_INDEX = 0x03, 0x1B, 0x3B
_MINUS_EIGHT = 0x78


class Machine(NamedTuple):
    """An ELF machine, and the DWARF numbers of its registers."""

    number: int
    frame_pointer: int
    stack_pointer: int
    return_address: int


MACHINES = {
    "x86_64": Machine(62, 6, 7, 16),
    "aarch64": Machine(183, 29, 31, 30),
}


class Rule(NamedTuple):
    """How to find the caller of any address in a range."""

    start: int
    end: int
    # DWARF call-frame instructions, with offsets in words below the CFA.
    instructions: bytes


def _entry(body: bytes) -> bytes:
    body += bytes(-(len(body) + 4) % 8)
    return wire.U32.pack(len(body)) + body


def _tables(machine: Machine, rule: Rule) -> tuple[bytes, bytes]:
    """Return .eh_frame_hdr and .eh_frame, which follows it."""
    factors = (1, _MINUS_EIGHT, machine.return_address, 1, _FROM_ITSELF)
    common = _entry(bytes(4) + b"\1zR\0" + bytes(factors))
    code, at = rule.start - _INDEX_AT, _INDEX.size + len(common)
    fields = (len(common) + 4, code - (at + 8), rule.end - rule.start, 0)
    entry = _entry(struct.pack("=IiIB", *fields) + rule.instructions)
    encodings = (_FROM_ITSELF, _UNSIGNED, _FROM_INDEX)
    index = _INDEX.pack(1, *encodings, _INDEX.size - 4, 1, code, at)
    return index, common + entry + bytes(4)


def mapping(path: str, start: int, size: int) -> Mapping:
    """Describe such a file as if a process had mapped it."""
    access = PROT_READ | PROT_EXEC
    return Mapping(0, 0, start, start + size, 0, access, path, wire.MISC_USER)


def build(machine: Machine, rule: Rule) -> bytes:
    index, frames = _tables(machine, rule)
    names = b"\0.eh_frame_hdr\0.eh_frame\0.shstrtab\0"
    body, sections = b"", bytes(_SECTION.size)
    for name, kind, flags, data in (
        (b".eh_frame_hdr\0", _PROGRAM_BITS, _ALLOCATED, index),
        (b".eh_frame\0", _PROGRAM_BITS, _ALLOCATED, frames),
        (b".shstrtab\0", _STRINGS, 0, names),
    ):
        at = _INDEX_AT + len(body)
        place = (at, at, len(data), 8)
        sections += _SECTION.pack(names.index(name), kind, flags, *place)
        body += data + bytes(-len(data) % 8)

    whole = (0, 0, 0, PAGE_SIZE, rule.end, PAGE_SIZE)
    segments = _SEGMENT.pack(_LOAD, _READABLE | _EXECUTABLE, *whole)
    part = (_INDEX_AT, _INDEX_AT, _INDEX_AT, len(index), len(index), 4)
    segments += _SEGMENT.pack(_UNWIND_INDEX, _READABLE, *part)
    header = _HEADER.pack(
        *(b"\x7fELF", 2, 1, 1),  # 64 bits, little-endian, version 1
        *(_SHARED_OBJECT, machine.number, 1),
        *(_HEADER.size, _INDEX_AT + len(body), _HEADER.size),
        *(_SEGMENT.size, 2, _SECTION.size, 4, 3),
    )
    return (header + segments + body + sections).ljust(PAGE_SIZE, b"\0")
