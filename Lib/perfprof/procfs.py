"""What /proc says about a process.

Any of these may raise OSError, as a process can end at any moment.
"""

import mmap
import os
import struct
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from . import wire
from .events import Mapping

DELETED = " (deleted)"

_ACCESS = dict(
    zip(b"rwx", (mmap.PROT_READ, mmap.PROT_WRITE, mmap.PROT_EXEC), strict=True)
)


def status(pid: int | str) -> dict[str, str]:
    text = Path(f"/proc/{pid}/status").read_text(errors="replace")
    fields = (line.partition(":") for line in text.splitlines())
    return {key: value.strip() for key, _, value in fields}


def is_alive(pid: int) -> bool:
    try:
        fields = status(pid)
    except (FileNotFoundError, ProcessLookupError):
        return False
    return fields["State"][0] not in "ZX" or int(fields["Threads"]) > 1


def threads(pid: int) -> list[int]:
    return [int(name) for name in os.listdir(f"/proc/{pid}/task")]


def mappings(pid: int) -> list[Mapping]:
    lines = Path(f"/proc/{pid}/maps").read_bytes().splitlines()
    return [_mapping(pid, line) for line in lines]


def _mapping(pid: int, line: bytes) -> Mapping:
    span, access, offset, device, inode, *path = line.split(maxsplit=5)
    start, end, major, minor = (
        int(number, 16) for number in span.split(b"-") + device.split(b":")
    )
    return Mapping(
        *(0, pid, start, end, int(offset, 16)),
        protection=sum(_ACCESS.get(letter, 0) for letter in access),
        path=os.fsdecode(path[0]) if path else "//anon",
        misc=wire.MISC_USER,
        identity=struct.pack("=IIQ8x", major, minor, int(inode)),
    )


def families(pids: Iterable[int]) -> list[int]:
    """List live processes and their descendants, apart from our own."""
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            children[int(status(name)["PPid"])].append(int(name))
    found = list(pids)
    for pid in found:
        if pid != os.getpid():
            found += children.pop(pid, [])
    members = dict.fromkeys(found)
    return [pid for pid in members if pid != os.getpid() and is_alive(pid)]


def path_to(descriptor: int) -> str:
    """Return a path by which our children can open a file that we hold."""
    return f"/proc/{os.readlink('/proc/self')}/fd/{descriptor}"


def setting(name: str) -> int | None:
    """Read a number from /proc/sys/kernel, if this kernel has it."""
    try:
        return int(Path("/proc/sys/kernel", name).read_text())
    except OSError:
        return None


def has_capability(number: int) -> bool:
    return bool(int(status("self")["CapEff"], 16) >> number & 1)
