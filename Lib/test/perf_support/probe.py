"""What a profiled program uses to look at itself, and to be looked at."""

import bisect
import operator
import os
import sys
import threading
import time

import _testperf

from .formats import (
    OMITTED,
    by_line,
    function_names,
    path_of,
    read_entries,
    was_written,
)

# The backend that the test case runs under.
BACKEND = os.environ.get("PERF_TEST_BACKEND", "perf")

_started = time.time()
_table = (None, [], [])


def activate():
    sys.activate_stack_trampoline(BACKEND)


def own_path():
    return path_of(BACKEND, os.getpid())


def has_file():
    return was_written(BACKEND, os.getpid(), _started)


def own_names():
    return function_names(read_entries(BACKEND, os.getpid()))


def _entries():
    """This process's entries in order of address, and those addresses."""
    global _table
    status = os.stat(own_path())
    version = (os.getpid(), status.st_ino, status.st_size)
    if _table[0] != version:
        entries = by_line(read_entries(BACKEND, os.getpid()))
        entries.sort(key=operator.itemgetter(0))
        _table = (version, entries, [entry[0] for entry in entries])
    return _table[1:]


def places_of(addresses):
    """The Python functions among return addresses, each with its line."""
    entries, starts = _entries()
    places = []
    for address in addresses:
        start, size, name, line = entries[bisect.bisect(starts, address) - 1]
        # Some profilers look one byte before a return address.
        if start < address < start + size and name.startswith("py::"):
            places.append((name, line))
    return places


def names_of(addresses):
    return [name for name, _ in places_of(addresses)]


def shown():
    """The callers that a profiler would see, innermost first."""
    names = names_of(_testperf.return_addresses())
    return [short(name) for name in names if __file__ not in name]


def short(name):
    return name.removeprefix("py::").partition(":")[0]


def check():
    """Assert that the frame-pointer chain is the interpreter's own stack.

    Returns how many frames it shows before any are omitted.
    """
    native, line = places_of(_testperf.return_addresses()), _line()
    names = [name for name, _ in native]
    cut = names.index(OMITTED) if OMITTED in names else None
    with_lines = sys.configure_stack_trampoline()["lines"]
    true, frame = [], sys._getframe()
    while frame is not None and len(true) != cut:
        code = frame.f_code
        line = frame.f_lineno if true else line
        true.append((f"py::{code.co_qualname}:{code.co_filename}", line))
        frame = frame.f_back
    if names[:cut] != [name for name, _ in true] or (
        with_lines and not all(map(_agree, native, true))
    ):
        raise AssertionError(f"shown: {native[:40]}\ntrue: {true[:40]}")
    return len(true)


def _line():
    return sys._getframe(1).f_lineno


def _agree(shown, true):
    """A loop that waited in C through a switch has yet to get its lines."""
    may_lack = "PERF_TEST_SWITCHING" in os.environ and shown[1] is None
    # Some instructions have no line, and a module's first has line 0.
    return shown[1] == true[1] or not true[1] or may_lack


def spin(seconds=0.2, ticks=(None,) * 5000):
    """Burn CPU time in the eval loop, and not in an allocator."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in ticks:
            pass


def make_function(name, file="<made>", line=1, template=lambda call: call()):
    """A function that no file has named yet. It calls its argument."""
    code = template.__code__.replace(
        co_name=name, co_qualname=name, co_filename=file, co_firstlineno=line
    )
    return type(template)(code, {})


def descend(depth, call):
    return descend(depth - 1, call) if depth > 1 else call()


def in_thread(function, stack_size=0):
    """Return function() from a new thread."""
    results = []
    threading.stack_size(stack_size)
    thread = threading.Thread(target=lambda: results.append(function()))
    thread.start()
    thread.join()
    return results[0]


def in_child(function):
    """Run function() in a forked child; return the child's pid."""
    sys.stdout.flush()
    pid = os.fork()
    if pid == 0:
        status = 1
        try:
            function()
            status = 0
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            sys.stdout.flush()
            os._exit(status)
    assert os.waitpid(pid, 0)[1] == 0, "the child failed"
    return pid


def descriptors():
    return sorted(os.listdir("/proc/self/fd"))


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")


def announce_and_wait():
    """Tell the test which process to look at, and wait until it is ready."""
    print(os.getpid(), flush=True)
    sys.stdin.readline()
