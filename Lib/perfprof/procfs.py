"""What /proc says about a process.

Any of these may raise OSError, as a process can end at any moment.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

DELETED = " (deleted)"


class Region(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    path: str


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


def regions(pid: int) -> list[Region]:
    found = []
    for line in Path(f"/proc/{pid}/maps").read_bytes().splitlines():
        span, permissions, offset, _, _, *path = os.fsdecode(line).split(
            maxsplit=5
        )
        start, end = (int(address, 16) for address in span.split("-"))
        found.append(
            Region(start, end, permissions, int(offset, 16), "".join(path))
        )
    return found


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


def setting(name: str) -> int | None:
    """Read a number from /proc/sys/kernel, if this kernel has it."""
    try:
        return int(Path("/proc/sys/kernel", name).read_text())
    except OSError:
        return None


def has_capability(number: int) -> bool:
    return bool(int(status("self")["CapEff"], 16) >> number & 1)
