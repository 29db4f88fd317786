"""Lead perf's DWARF unwinder through the Python frames.

Each Python frame is a frame-pointer record whose return address lies in
the arena, an anonymous mapping with no unwinding rules. And the rules of
the trampoline, which comes first, step over the records. So perf is told
that a small ELF file is mapped over the arena, whose rule is to follow the
frame pointer, and in each copy of a stack the return addresses into the
trampoline are changed to addresses in that file.
"""

import platform
import re
import sys

from . import elf, trampoline
from .events import Mapping

# Offsets in the file. The runtime keeps the arena's surroundings free, so
# the file's one page goes just below it.
STUBS = elf.PAGE_SIZE
_STAND_IN = STUBS - trampoline.SIZE
_SPAN = STUBS + (128 << 20)


class Arena:
    def __init__(self, start: int, trampoline_address: int) -> None:
        self.base = start - STUBS
        # A pattern is faster here than bytes.replace().
        self._returns = re.compile(re.escape(_middle(trampoline_address)))
        self._stand_in = _middle(self.base + _STAND_IN).replace(b"\\", rb"\\")

    def holds(self, address: int) -> bool:
        return self.base <= address < self.base + _SPAN

    def mapping(self, path: str) -> Mapping:
        return elf.mapping(path, self.base, _SPAN)

    def redirect(self, stack: bytes) -> bytes:
        return self._returns.sub(self._stand_in, stack)


def _middle(address: int) -> bytes:
    """Drop an address's low byte, and the two that aarch64 may sign."""
    return (address >> 8 & (1 << 40) - 1).to_bytes(5, sys.byteorder)


def elf_file() -> bytes:
    """Build the file; it is empty where cpython-perf has no trampoline."""
    machine = elf.MACHINES.get(platform.machine())
    if machine is None:
        return b""
    instructions = (
        *(elf.DEF_CFA, machine.frame_pointer, 16),
        *(elf.SAVED_AT | machine.return_address, 1),
        *(elf.SAVED_AT | machine.frame_pointer, 2),
    )
    return elf.build(machine, elf.Rule(_STAND_IN, _SPAN, bytes(instructions)))
