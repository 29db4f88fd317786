"""Keep the callers of a sample that was taken in a function's epilogue.

On x86_64, after `pop %rbp`, the compiler's rules still say that rbp is on
the stack, where it now lies below the part that perf copied. That would
cost about one sample in a hundred its callers. So each sample pretends
that its function has called another, whose frame is filled with rbp.
"""

import platform
import struct

from . import elf, wire
from .events import Mapping

# The file is mapped at the last page of user space, which is never in use.
_BASE = (1 << 47) - elf.PAGE_SIZE
_CODE_START, _CODE_END = elf.PAGE_SIZE - 32, elf.PAGE_SIZE
_LEAF = _BASE + _CODE_START + 16
# Room for a return address and all that an epilogue can have popped.
_WORDS = 8
_FRAME = struct.Struct(f"={_WORDS}Q")
_64_BIT = wire.U64.pack(2)
# In perf's numbering, rbp is followed by rsp and rip.
_RBP = 6
_THREE_REGISTERS = struct.Struct("=3Q")


def elf_file() -> bytes:
    machine = elf.MACHINES["x86_64"]
    instructions = (
        *(elf.DEF_CFA, machine.stack_pointer, 8 * _WORDS),
        *(elf.SAVED_AT | machine.return_address, _WORDS),
    )
    rule = elf.Rule(_CODE_START, _CODE_END, bytes(instructions))
    return elf.build(machine, rule)


def mapping(path: str) -> Mapping:
    return elf.mapping(path, _BASE, _CODE_END)


def rbp_offset(register_mask: int) -> int | None:
    """Find rbp in a sample's registers, if add_leaf() applies to it."""
    if platform.machine() != "x86_64" or ~register_mask >> _RBP & 0b111:
        return None
    return len(_64_BIT) + 8 * (register_mask % (1 << _RBP)).bit_count()


def add_leaf(registers: bytes, at: int, stack: bytes) -> tuple[bytes, bytes]:
    """Return new registers and stack; `at` is from rbp_offset()."""
    if not (stack and registers.startswith(_64_BIT)):
        return registers, stack
    rbp, rsp, rip = _THREE_REGISTERS.unpack_from(registers, at)
    if rsp < 8 * _WORDS or rip >> 63:
        return registers, stack
    # Unwinders take 1 from a return address.
    leaf = _FRAME.pack(rip + 1, rbp, rbp, rbp, rbp, rbp, rbp, rbp)
    changed = _THREE_REGISTERS.pack(rbp, rsp - len(leaf), _LEAF)
    rest = registers[at + len(changed) :]
    return registers[:at] + changed + rest, leaf + stack
