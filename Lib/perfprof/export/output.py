"""Writes a file without ever putting the old one at risk."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..model.errors import Error
from . import formats

STANDARD_OUTPUT = "-"
_VENDOR = os.path.join(os.path.dirname(os.path.dirname(__file__)), "vendor")


class Output:
    """A destination, checked before any time is spent on recording."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self.path = os.path.expanduser(name)
        if self.path == STANDARD_OUTPUT:
            self.format = ".folded"
            return
        self.format = formats.format_of(self.path)
        if self.format == ".html" and not os.path.isdir(_VENDOR):
            from .page import vendored

            vendored()
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise Error(f"cannot write {self.path}: it is not a regular file")
        with _draft_of(self.path):
            pass

    def write(self, content: formats.Content, failed: bool = False) -> str:
        """Return the file written: that of a failed run replaces nothing."""
        pieces = [content] if isinstance(content, str | bytes) else content
        data = (p.encode() if isinstance(p, str) else p for p in pieces)
        path = self.path
        if path == STANDARD_OUTPUT:
            with (
                suppress(BrokenPipeError),
                open(1, "wb", closefd=False) as stream,
            ):
                stream.writelines(data)
            return path
        if failed and os.path.exists(path):
            path = re.sub(r"((\.speedscope|\.pb)?\.\w+)$", r"-failed\1", path)
        with _draft_of(path) as draft:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
            with open(draft, "wb") as file:
                file.writelines(data)
            os.replace(draft, os.path.realpath(path))
        return path


@contextmanager
def _draft_of(path: str) -> Iterator[str]:
    """Make an empty file beside `path`, which is gone afterwards."""
    folder = os.path.dirname(os.path.realpath(path))
    draft = os.path.join(folder, f".perfprof-{os.urandom(8).hex()}")
    try:
        open(draft, "x").close()
        try:
            yield draft
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None
