"""The tables that the commands print."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from ..model import frames, idleness, views
from ..model.frames import Frame, Kind
from ..model.labels import Labels, printable
from ..model.profile import SECOND, Profile, Sample, State
from ..model.ranking import Ranking, Row

SORTS = ("self", "total")
# So many processes or threads get tables of their own.
_MOST_GROUPS = 12
_WAIT_HEADINGS = {
    frames.SLEEP: "sleeping",
    frames.WAIT_LOCK: "waiting for a lock",
    frames.WAIT_GIL: "waiting for the GIL",
    frames.WAIT_CPU: "waiting for a CPU",
}


def amount(profile: Profile, weight: float, sign: str = "") -> str:
    """Seconds, or a count of samples where time is not known."""
    if profile.is_timed:
        return f"{weight / SECOND:{sign},.3f} s"
    return f"{weight / profile.period:{sign},.0f}"


def headline(profile: Profile) -> str:
    text = f"{profile.samples:,} samples of {printable(profile.title)}"
    cpu = profile.weight(State.RUNNING)
    if profile.is_timed:
        text += f": {cpu / SECOND:,.2f} s of CPU time"
        text += f" in {profile.duration / SECOND:,.2f} s elapsed"
    if profile.mode == "wall":
        waiting, idle = map(profile.weight, (State.WAITING, State.IDLE))
        text += f"\nThreads also waited for {amount(profile, waiting)}."
        if idle:
            text += f" The tables leave out {amount(profile, idle)} when they "
            text += "were idle."
    elif profile.is_timed and 2 * cpu < profile.duration > SECOND // 4:
        text += (
            "\nThe program mostly waited: record with --mode wall to see "
            "for what."
        )
    return text


def summary(
    profile: Profile,
    view: str = "default",
    top: int = 10,
    by: Collection[str] = (),
    sort: str = "self",
) -> str:
    """Return the top functions, lines and native functions, and notes."""
    views.check(view, by)
    tables = _Tables(profile, view, top, "line" in by, sort)
    groups: dict[str, list[Sample]] = defaultdict(list)
    names = [
        ", ".join(frame.name for frame in views.group_frames(thread, by))
        for thread in profile.threads
    ]
    for entry in profile.entries:
        if entry.state is not State.IDLE:
            groups[names[entry.thread]].append(entry)
    parts = [headline(profile)]
    if any(groups):
        sizes = Counter(
            {name: sum(e.weight for e in groups[name]) for name in groups}
        )
        parts.append(
            tables.plain("whose", sizes.most_common(max(top, _MOST_GROUPS)))
        )
        for name, _ in sizes.most_common(_MOST_GROUPS):
            parts += [f"=== {printable(name)}", *tables.all_for(groups[name])]
    else:
        parts += tables.all_for(groups[""])
    parts.append("\n".join(map(printable, profile.notes)))
    return "\n\n".join(filter(None, parts)) + "\n"


class _Tables:
    """Shares are of the whole profile, less its idle time."""

    def __init__(
        self, profile: Profile, view: str, top: int, by_line: bool, sort: str
    ) -> None:
        self._profile = profile
        self._labels = Labels(profile.frames)
        self._view, self._top, self._by_line, self._sort = (
            view,
            top,
            by_line,
            sort,
        )
        self._whole = profile.weight(State.RUNNING, State.WAITING) or 1
        self._has_lines = any(frame.line for frame in profile.frames)

    def all_for(self, entries: list[Sample]) -> Iterator[str]:
        ranking = self._rank(entries)
        is_wall = self._profile.mode == "wall"
        if self._by_line:
            yield self._ranked("Python line", ranking.lines())
        else:
            yield self._ranked("Python function", ranking.python())
        running = (
            self._rank([e for e in entries if not e.state])
            if is_wall
            else ranking
        )
        if is_wall or (self._has_lines and not self._by_line):
            yield self._lines(
                "Python line" + (", on a CPU" if is_wall else ""), running
            )
        if is_wall:
            yield from self._waits([e for e in entries if e.state])
        yield self._ranked("native function", running.native(self._view))

    def _waits(self, entries: list[Sample]) -> Iterator[str]:
        profile = self._profile
        kinds: Counter[str] = Counter()
        by_heading = defaultdict(list)
        holders: Counter[str] = Counter()
        loops = {
            n
            for n, f in enumerate(profile.frames)
            if idleness.is_event_loop(f)
        }
        in_loops = []
        for entry in entries:
            path = profile.paths[entry.path]
            wait = profile.frames[path[-1]]
            kinds[wait.name] += entry.weight
            is_io = wait.name.startswith("[waiting for I/O")
            other = (
                "waiting for I/O" if is_io else "waiting for something else"
            )
            by_heading[_WAIT_HEADINGS.get(wait, other)].append(entry)
            if entry.holder >= 0:
                holders[self._label(profile.frames[entry.holder])] += (
                    entry.weight
                )
            if wait not in (
                frames.WAIT_GIL,
                frames.WAIT_CPU,
            ) and not loops.isdisjoint(path):
                in_loops.append(entry)
        yield self.plain("wait", kinds.most_common(self._top))
        yield self._lines(
            "Python line, blocking an event loop", self._rank(in_loops)
        )
        rankings = {
            heading: self._rank(e) for heading, e in by_heading.items()
        }
        for heading in sorted(rankings, key=lambda h: -rankings[h].weight):
            if rankings[heading].weight * 200 >= self._whole:
                yield self._lines(f"Python line, {heading}", rankings[heading])
        heading = "Python line, holding the GIL meanwhile"
        yield self.plain(heading, holders.most_common(self._top))

    def _rank(self, entries: list[Sample]) -> Ranking:
        return Ranking(self._profile, entries, self._labels)

    def _label(self, frame: Frame) -> str:
        return self._labels.label(frame, short=True)

    def _lines(self, heading: str, ranking: Ranking) -> str:
        rows = sorted(
            ranking.lines(with_totals=False), key=lambda row: -row.own
        )
        shown = [
            r
            for r in rows
            if r.frame.kind is Kind.PYTHON or r.own * 100 >= ranking.weight
        ]
        return self.plain(
            heading,
            [(self._label(r.frame), r.own) for r in shown[: self._top]],
        )

    def plain(self, heading: str, rows: list[tuple[str, int]]) -> str:
        lines = [
            f"{amount(self._profile, weight):>10} "
            f"{weight / self._whole:7.1%}  {printable(name)}"
            for name, weight in rows
        ]
        return (
            "\n".join([f"{'self':>10} {'share':>7}  {heading}", *lines])
            if rows
            else ""
        )

    def _ranked(self, heading: str, rows: list[Row]) -> str:
        by_total = self._sort == "total"
        rows.sort(
            key=lambda r: (
                (-r.total, -r.own) if by_total else (-r.own, -r.total)
            )
        )
        lines = [
            f"{amount(self._profile, own):>10} "
            f"{amount(self._profile, total):>10} "
            f"{own / self._whole:7.1%} {total / self._whole:7.1%}  "
            f"{self._label(frame)}"
            for frame, own, total in rows[: self._top]
        ]
        head = (
            f"{'self':>10} {'total':>10} {'self':>7} {'total':>7}  {heading}"
        )
        return "\n".join([head, *lines]) if rows else ""
