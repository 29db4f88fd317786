"""Each function's and each line's share of some samples."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from .frames import NATIVE, Frame, FrameTable, Kind
from .labels import Labels
from .profile import Profile, Sample
from .views import VIEWS


class Row(NamedTuple):
    frame: Frame
    own: int
    total: int


def is_python_or_gap(frame: Frame) -> bool:
    return frame.kind in (Kind.PYTHON, Kind.GAP)


class Ranking:
    """A Python function's own time includes the native code that it called,
    and its waits. A native function's is time in which it is the innermost
    frame that the view shows."""

    def __init__(
        self, profile: Profile, entries: Iterable[Sample], labels: Labels
    ) -> None:
        self._profile = profile
        self._labels = labels
        self._weights: Counter[int] = Counter()
        for entry in entries:
            self._weights[entry.path] += entry.weight
        self.weight = self._weights.total()
        self._functions: Counter[Frame] | None = None

    def python(self) -> list[Row]:
        return self._rows(is_python_or_gap, is_python_or_gap)

    def native(self, view: str) -> list[Row]:
        shown = VIEWS[view]
        return self._rows(shown, lambda f: f.kind in NATIVE and shown(f))

    def lines(self, *, with_totals: bool = True) -> list[Row]:
        """Functions whose lines are unknown count as one line each."""
        own = self._own(is_python_or_gap, self._with_line)
        totals = self._totals(self._with_line) if with_totals else own
        return [
            Row(frame, own[frame], total)
            for frame, total in totals.items()
            if is_python_or_gap(frame)
        ]

    def _with_line(self, frame: Frame) -> Frame:
        return self._labels.function(frame)._replace(line=frame.line)

    def _rows(
        self, counts: Callable[[Frame], bool], listed: Callable[[Frame], bool]
    ) -> list[Row]:
        if self._functions is None:
            self._functions = self._totals(self._labels.function)
        own = self._own(counts, self._labels.function)
        return [
            Row(frame, own[frame], total)
            for frame, total in self._functions.items()
            if listed(frame)
        ]

    def _own(
        self, counts: Callable[[Frame], bool], key: Callable[[Frame], Frame]
    ) -> Counter[Frame]:
        frames, paths = self._profile.frames, self._profile.paths
        is_counted = list(map(counts, frames))
        by_number: Counter[int] = Counter()
        for path, weight in self._weights.items():
            for number in reversed(paths[path]):
                if is_counted[number]:
                    by_number[number] += weight
                    break
        own: Counter[Frame] = Counter()
        for number, weight in by_number.items():
            own[key(frames[number])] += weight
        return own

    def _totals(self, key: Callable[[Frame], Frame]) -> Counter[Frame]:
        table = FrameTable()
        numbers = [table.number(key(frame)) for frame in self._profile.frames]
        # Most stacks share a few weights, and counting is faster than adding.
        by_weight = defaultdict(list)
        for path, weight in self._weights.items():
            by_weight[weight].append(self._profile.paths[path])
        totals = [0] * len(table.frames)
        for weight, paths in by_weight.items():
            members = (set(map(numbers.__getitem__, path)) for path in paths)
            found = Counter(itertools.chain.from_iterable(members))
            for number, count in found.items():
                totals[number] += count * weight
        pairs = zip(table.frames, totals, strict=True)
        return Counter({frame: total for frame, total in pairs if total})
