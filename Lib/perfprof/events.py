"""What a recording says, free of its wire format.

Every event starts with its time, by which they are put in order.
"""

from mmap import PROT_EXEC
from typing import NamedTuple

_ANONYMOUS = (
    *("//anon", "/dev/zero", "/anon_hugepage", "/SYSV"),
    *("[anon", "[heap", "[stack"),
)


class Setup(NamedTuple):
    """How the samples were taken. It comes before all of them."""

    time: int
    dwarf: bool
    register_mask: int
    sees_kernel: bool


class Sample(NamedTuple):
    time: int
    pid: int
    misc: int
    # The next three are in wire form; the last two are for DWARF mode.
    chain: bytes
    registers: bytes
    stack: bytes
    # The chain or the copy of the stack reached its size limit.
    full: bool


class Mapping(NamedTuple):
    time: int
    pid: int
    start: int
    end: int
    offset: int
    protection: int
    path: str
    misc: int
    # Device and inode, or a build ID, in wire form.
    identity: bytes = bytes(24)

    @property
    def executable(self) -> bool:
        return bool(self.protection & PROT_EXEC)

    @property
    def anonymous(self) -> bool:
        return self.path.startswith(_ANONYMOUS)


class Fork(NamedTuple):
    """A new thread, or a new process if pid is not parent."""

    time: int
    pid: int
    tid: int
    parent: int
    # False for a process that was running before the recording began.
    inherits: bool


class Exit(NamedTuple):
    time: int
    pid: int
    tid: int


class Command(NamedTuple):
    time: int
    pid: int
    tid: int
    name: str
    is_exec: bool


class Lost(NamedTuple):
    """Events that the kernel dropped because perf's buffer was full."""

    time: int
    number: int


class Unrelated(NamedTuple):
    """A sample of another kind than the recording's first."""

    time: int


class Verbatim(NamedTuple):
    """A record that only perf needs, such as a kernel module's address."""

    time: int
    record: bytes


class Round(NamedTuple):
    """perf has emptied the buffer of every CPU once more."""

    time: int


Event = (
    Sample
    | Setup
    | Mapping
    | Fork
    | Exit
    | Command
    | Lost
    | Unrelated
    | Verbatim
    | Round
)
