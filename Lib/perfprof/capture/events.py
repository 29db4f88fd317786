"""Opens the kernel's events, with the largest buffers that are allowed."""

import array
import errno
import os
import resource
from typing import NamedTuple

from ..host import permissions, procfs
from ..host.native import native
from ..model.errors import Error
from ..model.profile import SECOND
from .settings import Settings

_LARGEST_RING, _SMALLEST_RING = 8 << 20, 64 << 10
_ALL_RINGS = 256 << 20
# By default, a ring holds at least this many samples.
_SAMPLES_IN_A_RING = 32
# Larger rings than this must leave room to lock one for a polled thread.
_AMPLE_RING, _SNAPSHOT_RING = 2 << 20, 128 << 10


class Events(NamedTuple):
    rings: native.Rings
    stack_size: int  # 0 for frame pointers
    sees_kernel: bool


def try_sampling(kernel: bool, size: int = resource.getpagesize()) -> int:
    """Ask the kernel for a clock event on ourselves; return the errno."""
    cpu = array.array("i", [min(os.sched_getaffinity(0))])
    try:
        rings = native.Rings(cpu, size, SECOND, 0, kernel)
        rings.attach(os.getpid(), True)
    except OSError as error:
        return error.errno or errno.EINVAL
    return 0


def open_events(settings: Settings) -> Events:
    sees_kernel = not try_sampling(kernel=True)
    number = 0 if sees_kernel else try_sampling(kernel=False)
    if number and number != errno.ENOMEM:
        reason = permissions.explain_sampling(number, kernel=False)
        raise Error(f"cannot sample: {reason}")
    cpus = array.array("i", procfs.online_cpus())
    size = (
        _LARGEST_RING if settings.call_graph == "dwarf" else _LARGEST_RING // 4
    )
    while size * len(cpus) > _ALL_RINGS:
        size //= 2
    while size >= _SMALLEST_RING:
        stack_size = 0
        if settings.call_graph == "dwarf":
            fitting = min(
                size // _SAMPLES_IN_A_RING, permissions.LARGEST_STACK_SIZE
            )
            stack_size = settings.stack_size or fitting
        if size < 2 * stack_size:
            break
        try:
            period = SECOND // settings.frequency
            rings = native.Rings(cpus, size, period, stack_size, sees_kernel)
            if size <= _AMPLE_RING or not try_sampling(False, _SNAPSHOT_RING):
                return Events(rings, stack_size, sees_kernel)
            rings.stop()
        except OSError as error:
            if error.errno != errno.ENOMEM:
                raise Error(explain(error, os.getpid())) from None
        size //= 2
    raise Error(
        "too little memory may be locked for the samples. Remedy: raise "
        "`ulimit -l` (Docker: --ulimit memlock=-1), or stop other profilers."
    )


def explain(error: OSError, pid: int) -> str:
    """Say why an event could not be opened for a process."""
    if error.errno == errno.EMFILE:
        return (
            "cannot sample: each thread takes a descriptor for each CPU, and "
            "there are too few. Remedy: raise `ulimit -Hn`."
        )
    reason = permissions.explain_ptrace(pid, error)
    return f"cannot sample process {pid}: {reason}"
