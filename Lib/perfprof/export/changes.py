"""The tables that compare two profiles."""

from ..model.comparison import Change, compare
from ..model.errors import Error
from ..model.labels import Labels, printable
from ..model.profile import Profile, State
from .tables import amount


def check_comparable(before: Profile, after: Profile) -> None:
    if before.mode != after.mode:
        raise Error(
            f"one profile is of {before.mode} time and the other of "
            f"{after.mode} time: record both with the same --mode"
        )
    if before.is_timed != after.is_timed:
        raise Error(
            "one profile has times and the other only counts, as a .folded "
            "file does: give both in one format"
        )


def summary(
    before: Profile, after: Profile, view: str, top: int, sort: str
) -> str:
    python, native = compare(before, after, view)
    labels = Labels(change.frame for change in python)
    old, new = (
        p.weight(State.RUNNING, State.WAITING) for p in (before, after)
    )

    def table(heading: str, changes: list[Change]) -> str:
        rows = [
            (c.before.total, c.after.total, c.total_noise, c.frame)
            if sort == "total"
            else (c.before.own, c.after.own, c.own_noise, c.frame)
            for c in changes
        ]
        rows.sort(key=lambda row: -abs(row[1] - row[0]))
        lines = [
            f"{amount(after, b - a, '+'):>10} {amount(after, a):>10} "
            f"{amount(after, b):>10} "
            f"{'noise' if abs(b - a) <= noise else 'real':>6}  "
            f"{labels.label(frame, short=True)}"
            for a, b, noise, frame in rows[:top]
            if a or b
        ]
        head = f"{'change':>10} {'before':>10} {'after':>10} {'':6}  "
        head += f"{heading} ({sort})"
        return "\n".join([head, *lines]) if lines else ""

    parts = [
        f"before: {amount(before, old)} in {printable(before.title)}\n"
        f"after:  {amount(after, new)} in {printable(after.title)}\n"
        f"change: {amount(after, new - old, '+')}",
        table("Python function", python),
        table("native function", native),
        "`noise` marks a change that sampling alone could have made.",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
