"""From a Python program or process to a flame graph, by way of perf.

Run `python -m perfprof --help`, or use it as a library:

    profile = perfprof.load("perf.data")
    print(perfprof.summary(profile))
    text = perfprof.render(profile, ".folded", view="python")
"""

# Nothing is imported until __main__ has put the import path right.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .api import Error, Frame, Kind, Profile, load, render, summary

__all__ = ["Error", "Frame", "Kind", "Profile", "load", "render", "summary"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)
