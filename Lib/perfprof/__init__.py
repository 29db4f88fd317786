"""From a Python program or process to a flame graph, by way of perf.

Run `python -m perfprof --help`, or use it as a library:

    profile = perfprof.load("perf.data")
    print(perfprof.summary(profile))
    text = perfprof.render(profile, ".folded", view="python")
"""

from .errors import Error
from .formats import render
from .profile import Frame, Kind, Profile
from .report import load
from .tables import summary

__all__ = ["Error", "Frame", "Kind", "Profile", "load", "render", "summary"]
