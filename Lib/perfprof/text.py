"""Show names as text, whatever they contain."""

import functools
import os

from .profile import Frame, Kind


def printable(text: str) -> str:
    """Escape whatever would act on a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@functools.cache
def label(frame: Frame) -> str:
    """Name a frame, with the full path of a Python function's file."""
    file = frame.file
    if frame.kind is not Kind.PYTHON:
        anonymous = frame.name.startswith("[")
        named = frame.kind is Kind.LIBRARY and not anonymous
        file = os.path.basename(file) if named else ""
    return printable(f"{frame.name} ({file})" if file else frame.name)
