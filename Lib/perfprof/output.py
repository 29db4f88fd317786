"""Write a profile to a file without ever putting the old one at risk."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import formats, page
from .errors import Error
from .profile import Profile


class Output:
    """A destination, checked before any time is spent on recording."""

    def __init__(self, name: str) -> None:
        self._path = Path(os.path.expanduser(name))
        self._format = formats.format_of(self._path)
        if self._format == ".html":
            page.vendored()
        if self._path.exists() and not self._path.is_file():
            raise Error(f"cannot write {self._path}: it is not a regular file")
        with _draft_of(self._path):
            pass

    def write(self, profile: Profile, view: str, failed: bool = False) -> Path:
        """Return the file written: that of a failed run replaces nothing."""
        path = self._path
        if failed and path.exists():
            name = re.sub(r"((\.speedscope)?\.\w+)$", r"-failed\1", path.name)
            path = path.with_name(name)
        text = formats.render(profile, self._format, view)
        with _draft_of(path) as draft:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            draft.write_text(text, encoding="utf-8")
            draft.replace(os.path.realpath(path))
        return path


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Make an empty file beside `path`, which is gone afterwards."""
    name = f".perfprof-{secrets.token_hex(8)}"
    draft = Path(os.path.realpath(path)).with_name(name)
    try:
        draft.touch(exist_ok=False)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from None
