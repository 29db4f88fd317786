"""The tables of top functions that the commands print."""

from collections import Counter

from . import views
from .profile import Frame, Kind, Profile, Stack
from .text import label, printable

_NATIVE = (Kind.INTERPRETER, Kind.LIBRARY, Kind.KERNEL)


def summary(profile: Profile, view: str = "default", top: int = 10) -> str:
    """Return the top Python functions, the top native ones, and the notes.

    A Python function's own share includes the native code that it called.
    """
    parts = [
        f"{profile.samples:,} samples of {printable(profile.title)}",
        _table(
            "Python function",
            views.stacks(profile, "python"),
            (Kind.PYTHON, Kind.GAP),
            top,
        ),
        _table("native function", views.stacks(profile, view), _NATIVE, top),
        "\n".join(map(printable, profile.notes)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(
    heading: str, stacks: Counter[Stack], kinds: tuple[Kind, ...], top: int
) -> str:
    own: Counter[Frame] = Counter()
    total: Counter[Frame] = Counter()
    for stack, count in stacks.items():
        own[stack[-1]] += count
        for frame in set(stack):
            total[frame] += count
    frames = sorted(
        (frame for frame in total if frame.kind in kinds),
        key=lambda frame: (-own[frame], -total[frame], label(frame)),
    )
    samples = stacks.total()
    rows = [
        f"{own[f] / samples:7.1%} {total[f] / samples:7.1%}  {label(f)}"
        for f in frames[:top]
    ]
    if not rows:
        return ""
    return "\n".join([f"{'self':>7} {'total':>7}  {heading}", *rows])
