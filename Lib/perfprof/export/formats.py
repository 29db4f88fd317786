"""The file formats of a profile. Each module is loaded when it is needed."""

import importlib
import os
from collections.abc import Collection, Iterator

from ..model.errors import Error
from ..model.profile import Profile

# A format whose text can be very large comes in lines.
Content = str | bytes | Iterator[str]

FORMATS = {
    ".html": "page",
    ".folded": "folded",
    ".speedscope.json": "speedscope",
    ".pb.gz": "pprof",
}
_ALSO_KNOWN_AS = {
    ".htm": ".html",
    ".json": ".speedscope.json",
    ".pprof": ".pb.gz",
}


def format_of(path: str) -> str:
    """Return the key in FORMATS that a file's name asks for."""
    name = os.path.basename(path).lower()
    for ending in *FORMATS, *_ALSO_KNOWN_AS:
        if name.endswith(ending):
            return _ALSO_KNOWN_AS.get(ending, ending)
    raise Error(
        f"cannot tell which format to write to {path}: "
        f"end the name in {', '.join(FORMATS)}"
    )


def render(
    profile: Profile,
    extension: str = ".html",
    view: str = "default",
    by: Collection[str] = (),
    source: bool = True,
) -> str | bytes:
    """Return the content of a file in one of the FORMATS: bytes for pprof."""
    made = content(profile, extension, view, by, source)
    return made if isinstance(made, str | bytes) else "".join(made)


def content(
    profile: Profile,
    extension: str,
    view: str,
    by: Collection[str],
    source: bool,
) -> Content:
    extension = format_of(extension)
    module = importlib.import_module(f".{FORMATS[extension]}", __package__)
    more = [source] if extension == ".html" else []
    made: Content = module.render(profile, view, by, *more)
    return made
