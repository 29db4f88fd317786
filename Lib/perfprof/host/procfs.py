"""What /proc says about a process.

Any of these may raise OSError, as a process can end at any moment.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

DELETED = " (deleted)"
ANONYMOUS = "//anon"
_PAGE = 4096


class Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str
    is_executable: bool = True
    # Which file it was, as far as that is known.
    device: int = 0
    inode: int = 0
    build_id: bytes = b""


class Schedule(NamedTuple):
    """A thread's totals at some time on CLOCK_MONOTONIC, in nanoseconds."""

    time: int
    running: int
    runnable: int  # waiting for a CPU
    turns: int  # on a CPU


class Place(NamedTuple):
    cpu: int  # on which a thread last ran
    # Where its program's code and first stack lie. Empty if that is hidden
    # from us, or once the thread is ending.
    program: list[bytes]


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def status(pid: int | str) -> dict[str, str]:
    text = read(f"/proc/{pid}/status").decode(errors="replace")
    fields = (line.partition(":") for line in text.split("\n"))
    return {key: value.strip() for key, _, value in fields}


def _fields(stat: bytes) -> list[bytes]:
    """Those after the command's name, which may hold anything."""
    return stat.rpartition(b")")[2].split()


def _stat(pid: int | str) -> list[bytes]:
    return _fields(read(f"/proc/{pid}/stat"))


class ThreadFiles:
    """A thread's files, which stay open: that is most of a read's cost."""

    def __init__(self, thread: str) -> None:
        self._folder = f"/proc/{thread}"
        self._open: dict[str, int] = {}

    def read(self, name: str) -> bytes:
        if name not in self._open:
            self._open[name] = os.open(f"{self._folder}/{name}", os.O_RDONLY)
        text = part = os.pread(self._open[name], _PAGE, 0)
        # A long file comes in whole entries, about a page of them at a time.
        while len(part) > _PAGE // 2:
            part = os.pread(self._open[name], _PAGE, len(text))
            text += part
        return text

    def schedule(self) -> Schedule:
        totals = map(int, self.read("schedstat").split()[:3])
        return Schedule(time.monotonic_ns(), *totals)

    def place(self) -> Place:
        fields = _fields(self.read("stat"))
        size, program = fields[20], fields[23:26]
        # Without leave to trace, the code's address is given as 1.
        is_shown = size != b"0" and program[0] != b"1"
        return Place(int(fields[36]), program if is_shown else [])

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])


def cpu_time(pid: int) -> int:
    """In nanoseconds, with that of the threads that have ended."""
    # The clock's ID, as clock_getcpuclockid(3) makes it.
    return time.clock_gettime_ns(~pid << 3 | 2)


def is_alive(pid: int) -> bool:
    try:
        fields = _stat(pid)
    except (FileNotFoundError, ProcessLookupError):
        return False
    return fields[0] not in (b"Z", b"X") or int(fields[17]) > 1


def start_time(pid: int) -> float:
    """When a process began, in seconds since the epoch, rounded up."""
    since_boot = (int(_stat(pid)[19]) + 1) / os.sysconf("SC_CLK_TCK")
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot


def threads(pid: int) -> list[int]:
    return [int(name) for name in os.listdir(f"/proc/{pid}/task")]


def mappings(pid: int | str) -> list[Mapping]:
    """The executable mappings, and any of a perf map."""
    return [
        _mapping(line)
        for line in read(f"/proc/{pid}/maps").split(b"\n")
        if b"xp " in line or b"xs " in line or b"/tmp/perf-" in line
    ]


def _mapping(line: bytes) -> Mapping:
    span, access, offset, device, inode, *path = line.split(maxsplit=5)
    start, end, major, minor = (
        int(number, 16) for number in span.split(b"-") + device.split(b":")
    )
    name = os.fsdecode(path[0]).replace(r"\012", "\n") if path else ANONYMOUS
    return Mapping(
        *(start, end, int(offset, 16), name, b"x" in access),
        *(major << 32 | minor, int(inode)),
    )


def families(pids: Iterable[int]) -> list[int]:
    """List live processes and their descendants, apart from our own."""
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            children[int(_stat(name)[1])].append(int(name))
    found = list(pids)
    for pid in found:
        if pid != os.getpid():
            found += children.pop(pid, [])
    members = dict.fromkeys(found)
    return [pid for pid in members if pid != os.getpid() and is_alive(pid)]


def online_cpus() -> list[int]:
    lines = read("/proc/stat").split(b"\n")
    names = [line.split()[0] for line in lines if line.startswith(b"cpu")]
    return [int(name[3:]) for name in names[1:]]


def setting(name: str) -> int | None:
    """Read a number from /proc/sys/kernel, if this kernel has it."""
    try:
        return int(read(f"/proc/sys/kernel/{name}"))
    except OSError:
        return None


def has_capability(number: int) -> bool:
    return bool(int(status("self")["CapEff"], 16) >> number & 1)
