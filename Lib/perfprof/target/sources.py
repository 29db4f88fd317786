"""Reads the source files of sampled functions, if they are as they ran."""

import hashlib
import os
from collections.abc import Iterable

from ..model.frames import Kind
from ..model.profile import Profile
from .files import Root, open_regular

_LARGEST = 4 << 20


def read_source(
    path: str, unchanged_since: float = float("inf")
) -> bytes | None:
    if not path.startswith("/") or not (file := open_regular(path)):
        return None
    with file:
        status = os.fstat(file.fileno())
        # Unlike the time of the last write, this cannot be set back.
        is_fit = (
            status.st_size <= _LARGEST and status.st_ctime <= unchanged_since
        )
        return file.read(_LARGEST) if is_fit else None


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=8).hexdigest()


def add_sources(profile: Profile, roots: Iterable[Root], began: float) -> None:
    """`began` is when the first of the processes started."""
    prefixes = [root.prefix for root in roots]
    files = {
        f.file for f in profile.frames if f.kind is Kind.PYTHON and f.line
    }
    for file in sorted(files):
        for prefix in prefixes if file.startswith("/") else ():
            if os.path.lexists(prefix + file.replace("\0", "")):
                if (content := read_source(prefix + file, began)) is not None:
                    profile.sources[file] = content
                    profile.digests[file] = digest(content)
                break
