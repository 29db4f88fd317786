"""A line for each stack, as flamegraph.pl and its like write and read them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from ..model.errors import Error
from ..model.frames import IDLE, TASK, Frame, FrameTable, Kind
from ..model.profile import Path, Profile, Sample, State, Thread
from ..model.views import View

_KERNEL_MARK = "_[k]"
# A file holds counts alone. Fractions of one survive in this many parts.
_PERIOD = 1_000_000
_LINE = re.compile(r"(.*\S)[ \t]+(\d{1,12}(?:\.\d+)?)")
_GROUP = re.compile(r"process \d+|thread .* \(\d+\)")
_WAIT = re.compile(r"\[(waiting|sleeping|idle:).*\]")
_GAP = re.compile(
    r"\[(callers lost|stack cut|unnamed Python|frames of a|interpreter start"
    r"|Python frames|unsampled|unseen|no Python|exiting|idle CPU).*\]"
)
_WITH_FILE = re.compile(r"(.+?)(?::(\d{1,9}))? \((.+?)(?::(\d{1,9}))?\)")
_SOURCE_FILE = re.compile(r"<.*>|.*/.*|.*\.(py|pyx|pyw|ipynb)")


def render(
    profile: Profile, view: str, by: Collection[str] = ()
) -> Iterator[str]:
    shown = View(profile, view, by)
    weights = shown.weights()
    names = [
        shown.labels.label(frame).replace(";", r"\x3b")
        + (_KERNEL_MARK if frame.kind is Kind.KERNEL else "")
        for frame in shown.frames
    ]
    # Text is many times the size of numbers, so each line is made last.
    distinct = sorted(set(names))
    ranks = {name: rank for rank, name in enumerate(distinct)}
    rank_of = [ranks[name] for name in names].__getitem__
    lines: Counter[Path] = Counter()
    while weights:
        path, weight = weights.popitem()
        lines[tuple(map(rank_of, path))] += weight
    ordered = sorted(lines)
    counts = profile.counts(map(lines.__getitem__, ordered))
    for path, count in zip(ordered, counts, strict=True):
        if count:
            yield f"{';'.join(map(distinct.__getitem__, path))} {count}\n"


def _frame(label: str) -> Frame:
    label = label.replace(r"\x3b", ";")
    if label.endswith(_KERNEL_MARK):
        return Frame(Kind.KERNEL, label.removesuffix(_KERNEL_MARK), "[kernel]")
    if label == TASK.name or _GROUP.fullmatch(label):
        return Frame(Kind.GROUP, label)
    if label.startswith("["):
        is_wait, is_gap = _WAIT.fullmatch(label), _GAP.fullmatch(label)
        return Frame(
            Kind.WAIT if is_wait else Kind.GAP if is_gap else Kind.LIBRARY,
            label,
        )
    if label.startswith("py::"):
        name, _, file = label.removeprefix("py::").partition(":")
        return Frame(Kind.PYTHON, name, file)
    if match := _WITH_FILE.fullmatch(label):
        name, first_line, file, line = match.groups()
        if _SOURCE_FILE.fullmatch(file) or line:
            return Frame(
                Kind.PYTHON, name, file, int(first_line or 0), int(line or 0)
            )
        if not first_line:
            return Frame(Kind.LIBRARY, name, file)
    return Frame(Kind.INTERPRETER, label)


class _Numbers(dict[str, int]):
    def __init__(self) -> None:
        super().__init__()
        self.table = FrameTable()

    def __missing__(self, label: str) -> int:
        number = self[label] = self.table.number(_frame(label))
        return number


def parse(lines: Iterable[str], title: str) -> Profile:
    numbers = _Numbers()
    weights: Counter[Path] = Counter()
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if match := _LINE.fullmatch(text):
            path = tuple(map(numbers.__getitem__, match[1].split(";")))
            weights[path] += round(float(match[2]) * _PERIOD)
        elif text and not text.startswith("#"):
            raise Error(
                f"line {number} is not a stack and a count, such as "
                f"`main;work 12`: {text[:60]!r}"
            )
    if not weights.total():
        raise Error("the file holds no samples")
    frames = numbers.table.frames
    entries = [
        Sample(index, 0, _state(frames[path[-1]]), 0, 0, weight)
        for index, (path, weight) in enumerate(weights.items())
    ]
    mode = "wall" if any(entry.state for entry in entries) else "cpu"
    return Profile(
        title, frames, list(weights), [Thread(0, 0, "")], entries, _PERIOD,
        is_timed=False, mode=mode,
    )  # fmt: skip


def _state(leaf: Frame) -> State:
    if leaf.kind is not Kind.WAIT:
        return State.RUNNING
    return State.IDLE if leaf == IDLE else State.WAITING
