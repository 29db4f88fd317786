"""How each function's time differs between two profiles."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from .frames import Frame, Kind
from .labels import Labels
from .profile import Profile, State
from .ranking import Ranking, Row

# In standard deviations: chance exceeds this once in a hundred times.
_SIGNIFICANT = 2.58


class Change(NamedTuple):
    frame: Frame
    before: Row
    after: Row
    # The largest changes in own and in total time that sampling would explain.
    own_noise: float
    total_noise: float

    @property
    def own(self) -> int:
        return self.after.own - self.before.own

    @property
    def total(self) -> int:
        return self.after.total - self.before.total


def _shared_ending(first: str, second: str) -> int:
    pairs = zip(
        reversed(first.split("/")), reversed(second.split("/")), strict=False
    )
    return next(
        (n for n, (a, b) in enumerate(pairs) if a != b),
        min(first.count("/"), second.count("/")) + 1,
    )


def _match_files(
    before: Iterable[str], after: Iterable[str]
) -> dict[str, str]:
    """Pair files off by how much of the ends of their paths they share."""
    by_name = defaultdict(list)
    for file in after:
        by_name[file.rpartition("/")[2]].append(file)
    candidates = [
        (old != new, -_shared_ending(old, new), old, new)
        for old in before
        for new in by_name[old.rpartition("/")[2]]
    ]
    matches: dict[str, str] = {}
    taken = set()
    for _, length, old, new in sorted(candidates):
        # Every package has one of these, so its folder must match too.
        is_generic = old.endswith("/__init__.py") and -length < 2
        if old not in matches and new not in taken and not is_generic:
            matches[old] = new
            taken.add(new)
    return matches


def counterparts(before: Profile, after: Profile) -> dict[Frame, Frame]:
    """Map each function of `before` to what it is called in `after`."""
    old, new = (
        set(map(Labels(p.frames).function, p.frames)) for p in (before, after)
    )
    files = _match_files({f.file for f in old}, {f.file for f in new})
    namesakes: dict[Frame, tuple[list[Frame], list[Frame]]] = defaultdict(
        lambda: ([], [])
    )
    for frame in old:
        file = files.get(frame.file, frame.file)
        namesakes[_identity(frame, file)][0].append(frame)
    for frame in new:
        namesakes[_identity(frame, frame.file)][1].append(frame)
    found = {}
    for olds, news in namesakes.values():
        news.sort(key=lambda frame: frame.first_line)
        in_order = len(olds) == len(news)
        for frame in sorted(olds, key=lambda frame: frame.first_line):
            if not news:
                found[frame] = frame._replace(
                    file=files.get(frame.file, frame.file)
                )
                continue
            distances = [abs(f.first_line - frame.first_line) for f in news]
            found[frame] = news.pop(
                0 if in_order else distances.index(min(distances))
            )
    return found


def _identity(frame: Frame, file: str) -> Frame:
    """Less what moves, or what a .folded file does not keep."""
    if frame.kind is Kind.PYTHON:
        return Frame(frame.kind, frame.name, file)
    return Frame(Kind.LIBRARY, frame.name)


def compare(
    before: Profile, after: Profile, view: str
) -> tuple[list[Change], list[Change]]:
    """Return the changes of the Python functions, and of the native ones."""
    renamed = counterparts(before, after)
    old, new = (
        Ranking(
            p,
            (e for e in p.entries if e.state is not State.IDLE),
            Labels(p.frames),
        )
        for p in (before, after)
    )

    periods = [max(p.period, p.longest_period) for p in (before, after)]

    def noise(earlier: int, later: int) -> float:
        # A count's variance is at most the count.
        variance = earlier * periods[0] + later * periods[1]
        return _SIGNIFICANT * math.sqrt(variance)

    def changes(earlier: list[Row], later: list[Row]) -> list[Change]:
        olds = {renamed[row.frame]: row for row in earlier}
        news = {row.frame: row for row in later}
        found = []
        for frame in olds | news:
            a, b = (rows.get(frame, Row(frame, 0, 0)) for rows in (olds, news))
            found.append(
                Change(
                    frame, a, b, noise(a.own, b.own), noise(a.total, b.total)
                )
            )
        return found

    return (
        changes(old.python(), new.python()),
        changes(old.native(view), new.native(view)),
    )
