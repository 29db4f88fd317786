"""The profile as one HTML file that needs no network."""

import array
import base64
import itertools
import json
import zlib
from collections.abc import Collection, Iterable
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from ..model import comparison, views
from ..model.errors import Error
from ..model.frames import Frame, FrameTable, Kind
from ..model.labels import Labels, printable
from ..model.profile import SECOND, Profile
from .excerpts import excerpts
from .tables import headline

_ASSETS = Path(__file__).with_name("assets")
_PACKAGE = Path(__file__).parents[1]
# In the order in which they need each other.
_SCRIPTS = (
    "data",
    "state",
    "tree",
    "graph",
    "table",
    "details",
    "timeline",
    "main",
)


def vendored() -> dict[str, str]:
    """Return the files that the build fetched for the page, by name."""
    pins = json.loads((_PACKAGE / "vendor.json").read_bytes())
    names = [name for pin in pins for name in pin["files"].values()]
    try:
        return {name: _read(_PACKAGE / "vendor" / name) for name in names}
    except FileNotFoundError as error:
        raise Error(
            "this Python was built without the flame graph's scripts "
            f"({error.filename} is missing): write a .speedscope.json or "
            ".folded file, or run `make` again where npm can fetch them"
        ) from None


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def render(
    profile: Profile,
    view: str,
    by: Collection[str] = (),
    with_source: bool = True,
) -> str:
    """Return a page that has every view, and opens with `view`."""
    views.check(view, by)
    data = _describe(profile, with_source)
    data["defaults"] = {
        "view": view,
        "by": next((g for g in ("thread", "process") if g in by), ""),
    }
    return _page(profile.title, data)


def render_difference(before: Profile, after: Profile, view: str) -> str:
    """Return a page for `after`, in which colour shows each change."""
    renamed = comparison.counterparts(before, after)
    old, new = Labels(before.frames), Labels(after.frames)
    table = FrameTable()
    later = [table.number(new.function(frame)) for frame in after.frames]
    earlier = [
        table.number(renamed[old.function(frame)]) for frame in before.frames
    ]
    paths = [tuple(map(later.__getitem__, path)) for path in after.paths]
    paths += (tuple(map(earlier.__getitem__, path)) for path in before.paths)
    entries = [entry._replace(thread=0) for entry in after.entries]
    entries += (
        e._replace(path=e.path + len(after.paths), thread=0)
        for e in before.entries
    )
    title = f"{before.title} → {after.title}"
    both = Profile(
        title, table.frames, paths, after.threads[:1], entries, after.period,
        is_timed=after.is_timed, mode=after.mode,
    )  # fmt: skip
    data = _describe(both, with_source=False)
    data["headline"] = f"Before: {headline(before)}\nAfter: {headline(after)}"
    data["defaults"] = {"view": view, "by": ""}
    # The paths from here on are the earlier profile's.
    data["before"] = {
        "firstPath": len(after.paths),
        "period": before.period / SECOND,
    }
    return _page(title, data)


def _packed(code: str, values: Iterable[float]) -> str:
    data = array.array(code, values).tobytes()
    return base64.b64encode(zlib.compress(data, 1)).decode()


def _describe(profile: Profile, with_source: bool) -> dict[str, Any]:
    labels = Labels(profile.frames)
    table = FrameTable()
    owners = [table.number(labels.function(frame)) for frame in profile.frames]
    found = excerpts(profile) if with_source else {}

    def function(frame: Frame) -> dict[str, Any]:
        return {
            "label": labels.label(frame, short=True),
            "kind": frame.kind.value,
            "file": printable(
                frame.file if frame.kind is not Kind.GAP else ""
            ),
            "firstLine": frame.first_line,
            "views": [
                name for name, shows in views.VIEWS.items() if shows(frame)
            ],
            **({"source": found[frame]} if frame in found else {}),
        }

    entries = profile.entries
    is_small = len(profile.frames) < 1 << 16
    return {
        "headline": headline(profile),
        "notes": list(map(printable, profile.notes)),
        "isTimed": profile.is_timed,
        "period": profile.period / SECOND,
        "duration": profile.duration / SECOND,
        "threads": [
            (pid, tid, printable(name)) for pid, tid, name in profile.threads
        ],
        "functions": list(map(function, table.frames)),
        "arrays": {
            "owners": ["Uint32", _packed("I", owners)],
            "lines": [
                "Uint32",
                _packed("I", (f.line % 2**32 for f in profile.frames)),
            ],
            "ends": [
                "Uint32",
                _packed("I", itertools.accumulate(map(len, profile.paths))),
            ],
            "frames": [
                "Uint16" if is_small else "Uint32",
                _packed(
                    "H" if is_small else "I",
                    itertools.chain.from_iterable(profile.paths),
                ),
            ],
            "path": ["Uint32", _packed("I", (e.path for e in entries))],
            "thread": ["Uint32", _packed("I", (e.thread for e in entries))],
            "state": ["Uint8", _packed("B", (e.state for e in entries))],
            "start": [
                "Float64",
                _packed("d", (e.start / SECOND for e in entries)),
            ],
            "end": [
                "Float64",
                _packed("d", (e.end / SECOND for e in entries)),
            ],
            "weight": [
                "Float64",
                _packed("d", (e.weight / SECOND for e in entries)),
            ],
        },
    }


def _page(title: str, data: dict[str, Any]) -> str:
    files = vendored()
    scripts = [text for name, text in files.items() if name.endswith(".js")]
    scripts += (_read(_ASSETS / f"{name}.js") for name in _SCRIPTS)
    licences = (
        text for name, text in files.items() if name.endswith(".LICENSE")
    )
    return Template(_read(_ASSETS / "page.html")).substitute(
        title=escape(printable(title)),
        styles=_read(_ASSETS / "page.css"),
        scripts="\n".join(scripts),
        licences=escape("\n".join(licences)),
        # Without "<", no name can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", r"\u003c"),
    )
