"""Appended to CPython's python-gdb.py: finds each eval loop's frames.

CPython's script reads the loop's `frame` variable. An optimised 3.13 often has
no location for it, and in a loop that has handed its frames over it is stale.
Nor does it know the copy of the loop that marks lines.
"""

from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore[import-not-found,import-untyped,unused-ignore]

_LOOPS = "_PyEval_EvalFrameDefault", "_PyEval_EvalFrameDefault.lines"
_Frame: Any = globals()["Frame"]
_PyFramePtr: Any = globals()["PyFramePtr"]
_plain_get_pyop = _Frame.get_pyop


def _local(frame: Any, name: str) -> Any:
    try:
        return frame._gdbframe.read_var(name)
    except ValueError:
        return None


def _chain(item: Any, link: str) -> Iterator[Any]:
    while item:
        yield item
        item = item[link]


def _is_evalframe(frame: Any) -> bool:
    native = frame._gdbframe
    if native.name() not in _LOOPS or native.type() != gdb.NORMAL_FRAME:
        return False
    loop = _local(frame, "perf")
    return loop is None or bool(loop["capacity"]) or not loop["handed_over"]


def _get_pyop(frame: Any) -> Any:
    """The innermost frame of the run that ends in this loop's entry frame."""
    entry = _local(frame, "entry_frame")
    if entry is None or entry.address is None:
        return _plain_get_pyop(frame)
    interpreters = gdb.parse_and_eval("_PyRuntime.interpreters.head")
    for interpreter in _chain(interpreters, "next"):
        for thread in _chain(interpreter["threads"]["head"], "next"):
            innermost = thread["current_frame"]
            for link in _chain(innermost, "previous"):
                if link == entry.address:
                    return _PyFramePtr(innermost)
                if _PyFramePtr(link).is_shim():
                    innermost = link["previous"]
    return _plain_get_pyop(frame)


_Frame.is_evalframe = _is_evalframe
_Frame.get_pyop = _get_pyop
