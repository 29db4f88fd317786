"""Find cpython-perf's trampoline in a binary."""

import functools
import mmap
import os

from .events import Mapping

SIZE = 256

_MARKER = b"PyPerfTrampoline"


@functools.lru_cache(maxsize=1024)
def _search(path: str, _: tuple[int, ...], offset: int, size: int) -> int:
    with (
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        at = offset
        while (at := data.find(_MARKER, at, offset + size)) >= 0:
            at += len(_MARKER)
            # The marker ends the trampoline, which is aligned to its size.
            if at % SIZE == 0:
                return at - SIZE
    return -1


def find(code: Mapping) -> int | None:
    """Return its address, if this executable mapping of a file holds it."""
    try:
        if code.anonymous or not os.path.isfile(code.path):
            return None
        status = os.stat(code.path)
        version = (status.st_dev, status.st_ino, status.st_mtime_ns)
        found = _search(code.path, version, code.offset, code.end - code.start)
    except (OSError, ValueError):
        return None
    return None if found < 0 else code.start + found - code.offset
