"""Says why frames are missing from a stack, and what would help."""

import os
import re
from collections import Counter

from . import frames
from .frames import EVAL_LOOP, TRAMPOLINE, Frame, FrameTable, Kind
from .profile import Path, Profile, State
from .views import is_entry

# The unwinder's word for an outermost frame that it could not get past.
LOST = Frame(Kind.GAP, "[callers lost]")

# Rarer gaps than this are marked in the stacks, but get no note.
_NOTABLE = 0.01
_ENTRY_DEPTH = 5
_C_LIBRARY = re.compile(r"\[(libc[.-].*|ld-.*)\]")
_BEFORE_PROFILING = ("Py_InitializeFromConfig", "pymain_init", "pyinit_core")


class Gaps:
    """Turns the unwinder's few markers into frames that name a cause."""

    def __init__(self, table: FrameTable) -> None:
        # The binaries of interpreters that cannot name their frames.
        self.stock_binaries: set[str] = set()
        self._table = table
        self._classified = 0
        self._python: set[int] = set()
        self._lost = table.number(LOST)
        self._cut_short = table.number(frames.CUT_SHORT)
        self._odd = set(map(table.number, (frames.UNNAMED, frames.GENERATED)))
        self._nameless_libc: set[int] = set()
        self._entries: set[int] = set()

    def mark(self, path: Path) -> tuple[Path, bool]:
        """Return the path, and whether it is whole and has no Python code."""
        self._classify()
        path = self._mark_root(self._mark_entry(path))
        if self._odd.isdisjoint(path) and not self._python.isdisjoint(path):
            return path, False
        stack = self._explain([self._table.frames[number] for number in path])
        is_foreign = not any(f.kind in (Kind.PYTHON, Kind.GAP) for f in stack)
        return tuple(map(self._table.number, stack)), is_foreign

    def has_gap(self, path: Path) -> bool:
        stack = (self._table.frames[number] for number in path)
        return any(f.kind is Kind.GAP or f == frames.SKIPPED for f in stack)

    def lacks_python(self, path: Path) -> bool:
        return self._python.isdisjoint(path)

    def _classify(self) -> None:
        for number in range(self._classified, len(self._table.frames)):
            frame = self._table.frames[number]
            if frame.kind is Kind.PYTHON or frame == frames.OMITTED:
                self._python.add(number)
            elif is_entry(frame):
                self._entries.add(number)
            elif frame.kind is Kind.LIBRARY and _C_LIBRARY.fullmatch(
                frame.name
            ):
                self._nameless_libc.add(number)
        self._classified = len(self._table.frames)

    def _mark_entry(self, path: Path) -> Path:
        """The C library starts programs and threads in nameless functions."""
        for index, number in enumerate(path[:_ENTRY_DEPTH]):
            if number in self._nameless_libc:
                entry = self._table.number(frames.ENTRY_CODE)
                return (*path[:index], entry, *path[index + 1 :])
            if number not in self._entries:
                break
        return path

    def _mark_root(self, path: Path) -> Path:
        """Nothing of interest is missing above the start of a thread."""
        if not path or path[0] not in (self._lost, self._cut_short):
            return path
        if not self._entries.isdisjoint(path[1 : 1 + _ENTRY_DEPTH]):
            return path[1:]
        if path[0] == self._cut_short:
            return path
        file = self._table.frames[path[1]].file if path[1:] else ""
        library = os.path.basename(file) or "unknown code"
        gap = Frame(Kind.GAP, f"[callers lost in {library}]", library)
        return (self._table.number(gap), *path[1:])

    def _explain(self, stack: list[Frame]) -> list[Frame]:
        loops = [i for i, frame in enumerate(stack) if frame.name == EVAL_LOOP]
        unnamed = frames.UNNAMED
        if loops and stack[loops[0]].file in self.stock_binaries:
            unnamed = frames.STOCK_PYTHON
        elif any(frame.name in _BEFORE_PROFILING for frame in stack):
            unnamed = frames.STARTING
        for index, frame in enumerate(stack):
            callee = stack[index + 1].name if index + 1 < len(stack) else ""
            # Stubs whose map is gone look like any other generated code.
            if frame == frames.UNNAMED or (
                frame == frames.GENERATED and callee == TRAMPOLINE
            ):
                stack[index] = unnamed
        if loops and not any(f.kind in (Kind.PYTHON, Kind.GAP) for f in stack):
            stack.insert(loops[0], unnamed)
        return stack


def no_python(command: str) -> Frame:
    name = f"no Python code: {command}" if command else "exiting"
    return Frame(Kind.GAP, f"[{name}]")


def notes(profile: Profile, advice: dict[Frame, str], lost: str) -> list[str]:
    """One sentence for each gap that is large and has something to be said.

    `advice` ends the sentence for the gaps that it lists. `lost` is a template
    for `[callers lost in ...]`, with the library's name.
    """
    sentences = {
        number: advice.get(frame) or (frame.file and lost.format(frame.file))
        for number, frame in enumerate(profile.frames)
        if frame.kind is Kind.GAP
    }
    gaps = {number for number, sentence in sentences.items() if sentence}
    weights: Counter[int] = Counter()
    for entry in profile.entries if gaps else ():
        if entry.state is not State.IDLE:
            for number in gaps.intersection(profile.paths[entry.path]):
                weights[number] += entry.weight
    total = profile.weight(State.RUNNING, State.WAITING)
    return [
        f"{weight / total:.1%} of the profile {sentences[number]}"
        for number, weight in weights.most_common()
        if weight >= _NOTABLE * total and weight >= 5 * profile.period
    ]
