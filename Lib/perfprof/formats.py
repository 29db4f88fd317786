"""The file formats of a profile."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import PurePath

from . import page, views
from .errors import Error
from .profile import Frame, Kind, Profile
from .text import label, printable


def folded(profile: Profile, view: str) -> str:
    """One line for each stack, as flamegraph.pl and its like read them."""

    def name(frame: Frame) -> str:
        suffix = "_[k]" if frame.kind is Kind.KERNEL else ""
        return label(frame).replace(";", r"\x3b") + suffix

    lines: Counter[str] = Counter()
    for stack, count in views.stacks(profile, view).items():
        lines[";".join(map(name, stack))] += count
    return "".join(f"{line} {lines[line]}\n" for line in sorted(lines))


def speedscope(profile: Profile, view: str) -> str:
    stacks = views.stacks(profile, view)
    indexes: dict[Frame, int] = {}
    samples = [
        [indexes.setdefault(frame, len(indexes)) for frame in stack]
        for stack in stacks
    ]
    frames = [
        {"name": printable(frame.name), "file": printable(frame.file)}
        for frame in indexes
    ]
    title = printable(profile.title)
    sampled = {
        "type": "sampled",
        "name": title,
        "unit": "none",
        "startValue": 0,
        "endValue": profile.samples,
        "samples": samples,
        "weights": list(stacks.values()),
    }
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "perfprof",
        "name": title,
        "shared": {"frames": frames},
        "profiles": [sampled],
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


FORMATS: dict[str, Callable[[Profile, str], str]] = {
    ".html": page.html,
    ".folded": folded,
    ".speedscope.json": speedscope,
}
_ALSO_KNOWN_AS = {".htm": ".html", ".json": ".speedscope.json"}


def format_of(path: PurePath) -> str:
    """Return the key in FORMATS that a file's name asks for."""
    suffix = path.suffix.lower()
    extension = _ALSO_KNOWN_AS.get(suffix, suffix)
    if extension not in FORMATS:
        raise Error(
            f"cannot tell which format to write to {path}: "
            f"end the name in {', '.join(FORMATS)}"
        )
    return extension


def render(
    profile: Profile, extension: str = ".html", view: str = "default"
) -> str:
    """Return the text of a file in one of the FORMATS."""
    return FORMATS[extension](profile, view)
