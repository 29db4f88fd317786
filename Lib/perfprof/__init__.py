"""From a Python program or process to a profile.

Run `python -m perfprof --help`, or use it as a library:

    with perfprof.record("out.html") as recording:
        work()
    print(perfprof.summary(recording.profile))

    profile = perfprof.load("perf.data")
    text = perfprof.render(profile, ".folded", view="python")

Imports go one way: cli, export, capture and perfdata, target, host, model.
"""

# Nothing is imported until __main__ has put the import path right.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .block import record
    from .export.formats import render
    from .export.tables import summary
    from .loading import load
    from .model.errors import Error
    from .model.frames import Frame, Kind
    from .model.profile import Profile

__all__ = [
    "Error",
    "Frame",
    "Kind",
    "Profile",
    "load",
    "record",
    "render",
    "summary",
]

_HOMES = {
    "Error": "model.errors",
    "Frame": "model.frames",
    "Kind": "model.frames",
    "Profile": "model.profile",
    "load": "loading",
    "record": "block",
    "render": "export.formats",
    "summary": "export.tables",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
