"""Constants of perf's wire format, and the records that we write in it."""

import os
import struct

from .events import Mapping, Setup

MAGIC = struct.pack("=Q", int.from_bytes(b"PERFILE2", "little"))
PIPE_HEADER = MAGIC + struct.pack("=Q", 16)
# Each record starts with its type, its "misc" flags and its whole size.
HEADER = struct.Struct("=IHH")
U32, U64 = struct.Struct("=I"), struct.Struct("=Q")

# Record types
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2 = 1, 2, 3, 4, 7, 9, 10
KSYMBOL = 17
ATTR, TRACING_DATA, BUILD_ID, FINISHED_ROUND, AUXTRACE = 64, 66, 67, 68, 71
COMPRESSED, COMPRESSED2 = 81, 83

# Misc flags. The last means "exec" on COMM, "synthesised" on FORK and
# "not executable" on MMAP and MMAP2.
MISC_MODE, MISC_USER, MISC_VARIANT = 7, 2, 1 << 13

# The fields of a sample
IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU = (1 << n for n in range(8))
PERIOD, STREAM_ID, RAW, BRANCHES, REGISTERS, STACK = (
    1 << n for n in range(8, 14)
)
IDENTIFIER = 1 << 16

# struct perf_event_attr, as far as sample_max_stack: type, size, config,
# sample_type, read_format, flags, branch_sample_type, sample_regs_user,
# sample_stack_user, sample_max_stack.
ATTRIBUTES = struct.Struct("=IIQ8xQQQ24xQQI16xH2x")
SOFTWARE, CPU_CLOCK, DUMMY = 1, 0, 9
DISABLED, EXCLUDE_KERNEL, SAMPLE_ID_ALL = 1, 1 << 5, 1 << 18

_SAMPLE_START = struct.Struct("=IHHQIIQ")


def record(kind: int, misc: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 8)
    return HEADER.pack(kind, misc, HEADER.size + len(body)) + body


def clock_attributes(
    fields: int = 0, flags: int = 0, register_mask: int = 0
) -> bytes:
    start = (SOFTWARE, ATTRIBUTES.size, CPU_CLOCK)
    return ATTRIBUTES.pack(*start, fields, 0, flags, 0, register_mask, 0, 0)


def stream_start(setup: Setup) -> bytes:
    """Announce samples as sample() writes them.

    They carry no time, so perf takes them as they come and queues none.
    """
    fields = IP | TID | PERIOD | CALLCHAIN
    if setup.dwarf:
        fields |= REGISTERS | STACK
    attributes = clock_attributes(fields, 0, setup.register_mask)
    return PIPE_HEADER + record(ATTR, 0, attributes)


def sample(pid: int, misc: int, number: int, body: bytes) -> bytes:
    """Encode a sample whose period field holds its serial number."""
    size = _SAMPLE_START.size + len(body)
    return _SAMPLE_START.pack(SAMPLE, misc, size, 0, pid, pid, number) + body


def dwarf_body(chain: bytes, registers: bytes, stack: bytes) -> bytes:
    size = U64.pack(len(stack))
    return b"".join((chain, registers, size, stack, size if stack else b""))


def mapping(pid: int, event: Mapping) -> bytes:
    size = event.end - event.start
    body = struct.pack("=IIQQQ", pid, pid, event.start, size, event.offset)
    body += event.identity + struct.pack("=II", event.protection, 0)
    return record(MMAP2, event.misc, body + os.fsencode(event.path) + b"\0")


def command(pid: int, name: bytes) -> bytes:
    return record(COMM, 0, struct.pack("=II", pid, pid) + name + b"\0")


def task(kind: int, pid: int, parent: int) -> bytes:
    """Encode a FORK or an EXIT."""
    return record(kind, 0, struct.pack("=IIIIQ", pid, parent, pid, parent, 0))
