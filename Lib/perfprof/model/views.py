"""Which frames to show, and what to split a profile by.

A view keeps or drops a function wherever it is in a stack, so a function's
total is the same in every view that shows it.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection

from . import frames
from .errors import Error
from .frames import NATIVE, Frame, FrameTable, Kind
from .labels import Labels
from .profile import Path, Profile, Thread

GROUPINGS = ("process", "thread", "line")

_ENTRIES = re.compile(
    r"_start(_c)?|main|_*libc_start_(call_)?main(_impl|_stage2)?"
    r"|_dl_start(_user)?|_*(GI___)?clone[23]?|start_thread|thread_start"
    r"|Py_(Run|Bytes|)Main|pymain_main|pythread_wrapper|thread_run"
)
# The interpreter's ways of running code and of passing a call on.
_PLUMBING = re.compile(
    r"_PyPerf.*|_?PyEval_(Eval|Vector|Frame).*|_PyEvalFrame.*|_PyFrame_.*"
    r"|.*[vV]ectorcall.*|_?PyObject_(Fast|MakeTp|)Call.*|object_vacall"
    r"|(cfunction|type|wrapper|wrapperdescr|wrapperdescr_raw|method)_call"
    r"|slot_\w+|_?gen_(send_ex2?|iternext|throw)|PyGen_am_send|PyIter_Send"
    r"|(_PyRun|PyRun|pyrun|pymain)_.*|run_(mod|eval_code_obj)|builtin_exec.*"
    r"|link_and_call|call_(loop|loop_under_block|new_loop|throw)"
    r"|_?PyImport_.*|import_(name|find_and_load)|builtin___import__.*"
    r"|context_run|partial_call|task_(step|wakeup).*|TaskStepMethWrapper_call"
)


def is_entry(frame: Frame) -> bool:
    """Say whether a function starts a program or a thread."""
    return frame.kind in NATIVE and (
        frame == frames.ENTRY_CODE or bool(_ENTRIES.fullmatch(frame.name))
    )


def _does_work(frame: Frame) -> bool:
    if frame.kind in (Kind.INTERPRETER, Kind.LIBRARY):
        return not (is_entry(frame) or _PLUMBING.fullmatch(frame.name))
    return True


VIEWS: dict[str, Callable[[Frame], bool]] = {
    "default": _does_work,
    "python": lambda frame: frame.kind not in NATIVE,
    "all": lambda frame: True,
}


def check(view: str, by: Collection[str] = ()) -> None:
    if view not in VIEWS:
        raise Error(f"there is no view {view!r}: use {', '.join(VIEWS)}")
    if unknown := set(by) - set(GROUPINGS):
        raise Error(
            f"cannot split by {min(unknown)!r}: use {', '.join(GROUPINGS)}"
        )


def group_frames(thread: Thread, by: Collection[str]) -> tuple[Frame, ...]:
    """The root frames that say whose a stack is."""
    names = {
        "process": f"process {thread.pid}",
        "thread": f"thread {thread.name} ({thread.tid})",
    }
    # A profile from a .folded file knows neither.
    return tuple(
        Frame(Kind.GROUP, name)
        for grouping, name in names.items()
        if grouping in by and thread.pid
    )


class View:
    """A profile's stacks as one of the VIEWS shows them.

    Frames have new numbers here, from 1: those of one function share a number
    unless the profile is split by line.
    """

    def __init__(
        self, profile: Profile, name: str, by: Collection[str] = ()
    ) -> None:
        check(name, by)
        self.labels = Labels(profile.frames)
        self._profile = profile
        self._by = by
        self._table = FrameTable()
        self._table.number(Frame(Kind.GAP, ""))
        self.frames = self._table.frames
        # For each of the profile's frames: its number, or 0 if it is hidden.
        self.numbers = [
            self.number(frame) if VIEWS[name](frame) else 0
            for frame in profile.frames
        ]

    def number(self, frame: Frame) -> int:
        function = self.labels.function(frame)
        if "line" in self._by:
            function = function._replace(line=frame.line)
        return self._table.number(function)

    def path(self, index: int) -> Path:
        shown = map(self.numbers.__getitem__, self._profile.paths[index])
        return tuple(filter(None, shown)) or (self.number(frames.NO_PYTHON),)

    def weights(self) -> Counter[Path]:
        """The weight of each stack, under its process and thread if asked."""
        roots = [
            tuple(map(self.number, group_frames(thread, self._by)))
            for thread in self._profile.threads
        ]
        by_index: Counter[tuple[Path, int]] = Counter()
        for entry in self._profile.entries:
            by_index[roots[entry.thread], entry.path] += entry.weight
        weights: Counter[Path] = Counter()
        for (root, index), weight in by_index.items():
            weights[root + self.path(index)] += weight
        return weights
