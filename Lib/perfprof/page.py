"""The flame graph as one HTML file that needs no network."""

import json
import os
from collections import Counter
from html import escape
from pathlib import Path
from string import Template

from . import views
from .errors import Error
from .profile import Frame, Kind, Profile, Stack
from .text import printable

_HERE = Path(__file__).parent


def vendored() -> dict[str, str]:
    """Return the files that the build fetched for the page, by name."""
    pins = json.loads((_HERE / "vendor.json").read_bytes())
    names = [name for pin in pins for name in pin["files"].values()]
    try:
        return {name: _read("vendor", name) for name in names}
    except FileNotFoundError as error:
        raise Error(
            "this Python was built without the flame graph's scripts "
            f"({error.filename} is missing): write a .speedscope.json or "
            ".folded file, or run `make` again where npm can fetch them"
        ) from None


def _read(*parts: str) -> str:
    return _HERE.joinpath(*parts).read_text(encoding="utf-8")


def _tree(stacks: Counter[Stack], indexes: dict[Frame, int]) -> list[int]:
    """Flatten a call tree to (parent, frame, samples) for each node.

    Nodes count from 1, as 0 is the root, and follow their parents.
    """
    numbers: dict[tuple[int, Frame], int] = {}
    nodes: list[int] = []
    for stack, count in stacks.items():
        parent = 0
        for frame in stack:
            node = numbers.setdefault((parent, frame), len(numbers) + 1)
            if 3 * node > len(nodes):
                nodes += (parent, indexes.setdefault(frame, len(indexes)), 0)
            nodes[3 * node - 1] += count
            parent = node
    return nodes


def _describe(frame: Frame) -> list[str]:
    name = frame.name
    if frame.kind is Kind.PYTHON and frame.file:
        name += f" ({os.path.basename(frame.file)})"
    return [frame.kind.value, printable(name), printable(frame.file)]


def html(profile: Profile, view: str) -> str:
    """Return a page that has every view, and opens with `view`."""
    indexes: dict[Frame, int] = {}
    trees = {
        name: _tree(views.stacks(profile, name), indexes)
        for name in views.VIEWS
    }
    data = {
        "view": view,
        "samples": profile.samples,
        "notes": list(map(printable, profile.notes)),
        "frames": list(map(_describe, indexes)),
        "trees": trees,
    }
    files = vendored() | {
        name: _read("assets", name) for name in ("page.css", "page.js")
    }

    def joined(suffix: str) -> str:
        return "\n".join(files[n] for n in files if n.endswith(suffix))

    return Template(_read("assets", "page.html")).substitute(
        title=escape(printable(profile.title)),
        styles=joined(".css"),
        scripts=joined(".js"),
        licences=escape(joined(".LICENSE")),
        # Without "<", no name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
    )
