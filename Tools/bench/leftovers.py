"""Remove the maps and dumps that profiled processes leave in /tmp."""

import os
from contextlib import suppress

_pending: list[int] = []


def remove(pid: int) -> None:
    for path in f"/tmp/perf-{pid}.map", f"/tmp/jit-{pid}.dump":
        # Another user's file, from an earlier holder of this pid, stays.
        with suppress(FileNotFoundError, PermissionError):
            os.unlink(path)


def remove_later(pid: int) -> None:
    """Leave the removal to sweep(), so that it is not timed."""
    _pending.append(pid)


def sweep() -> None:
    while _pending:
        remove(_pending.pop())
