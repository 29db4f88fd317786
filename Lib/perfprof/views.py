"""Choose the frames to show."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable

from . import gaps
from .profile import Frame, Kind, Profile, Stack

# The interpreter's ways of running code and of passing a call on.
_PLUMBING = re.compile(
    r"_PyPerf.*|_?PyEval_(Eval|Vector|Frame).*|_PyEvalFrame.*|_PyFrame_.*"
    r"|.*[vV]ectorcall.*|_?PyObject_(Fast|MakeTp|)Call.*|_PyObject_Call.*"
    r"|(cfunction|type|wrapper|wrapperdescr|wrapperdescr_raw|method)_call"
    r"|slot_tp_.*|gen_(send_ex2?|iternext)|PyGen_am_send|PyIter_Send"
    r"|(_PyRun|PyRun|pyrun|pymain)_.*|run_(mod|eval_code_obj)"
)


@functools.cache
def _is_plumbing(frame: Frame) -> bool:
    return bool(_PLUMBING.fullmatch(frame.name))


@functools.cache
def _is_python(frame: Frame) -> bool:
    return frame.kind is Kind.PYTHON or frame in gaps.PYTHON_GAPS


def _without_plumbing(stack: Stack) -> Iterable[Frame]:
    """Keep an interpreter function only where it does the work itself."""
    python = [index for index, frame in enumerate(stack) if _is_python(frame)]
    outermost, innermost = (python[0], python[-1]) if python else (-1, 0)
    entry = max(
        (i for i, f in enumerate(stack[:outermost]) if gaps.is_entry(f)),
        default=-1,
    )
    for index, frame in enumerate(stack):
        if index <= entry and frame.kind is not Kind.GAP:
            continue
        if frame.kind is not Kind.INTERPRETER or not (
            index < innermost or _is_plumbing(frame)
        ):
            yield frame


def _python_alone(stack: Stack) -> Iterable[Frame]:
    return (f for f in stack if f.kind in (Kind.PYTHON, Kind.GAP))


VIEWS: dict[str, Callable[[Stack], Iterable[Frame]]] = {
    "default": _without_plumbing,
    "python": _python_alone,
    "all": iter,
}


def _merge_nameless(frames: Iterable[Frame]) -> Iterable[Frame]:
    """Show a run of frames that have no name of their own as one."""
    previous = None
    for frame in frames:
        if (
            frame is not previous
            or frame.kind is Kind.PYTHON
            or not frame.name.startswith("[")
        ):
            yield frame
        previous = frame


def stacks(profile: Profile, view: str) -> Counter[Stack]:
    """Return a profile's stacks as one of the VIEWS shows them."""
    if view not in profile.views:
        select = VIEWS[view]
        shown = profile.views[view] = Counter[Stack]()
        for stack, count in profile.stacks.items():
            shown[tuple(_merge_nameless(select(stack)))] += count
    return profile.views[view]
