"""Reaches a process's files, also in another mount namespace."""

import os
import stat
import weakref
from typing import BinaryIO


class Root:
    """A process's root directory.

    Holding it and its mount namespace open keeps a container's files within
    reach after the container has exited.
    """

    _held: "weakref.WeakValueDictionary[tuple[int, ...], Root]" = (
        weakref.WeakValueDictionary()
    )

    def __init__(self, prefix: str = "") -> None:
        # What to put before the process's paths to make them ours.
        self.prefix = prefix

    @classmethod
    def of(cls, pid: int) -> "Root":
        identity = _identity(pid)
        if identity == _identity("self"):
            return OWN_ROOT
        if (root := cls._held.get(identity)) is None:
            root = cls()
            for name, flags in ("ns/mnt", os.O_RDONLY), ("root", os.O_PATH):
                descriptor = os.open(f"/proc/{pid}/{name}", flags)
                weakref.finalize(root, os.close, descriptor)
            root.prefix = f"/proc/self/fd/{descriptor}"
            cls._held[identity] = root
        return root


OWN_ROOT = Root()


def _identity(pid: int | str) -> tuple[int, ...]:
    root = os.stat(f"/proc/{pid}/root")
    return os.stat(f"/proc/{pid}/ns/mnt").st_ino, root.st_dev, root.st_ino


def open_regular(path: str, *, follow: bool = True) -> BinaryIO | None:
    """Open a plain file. A process can name a device or a pipe as its own."""
    flags = os.O_RDONLY | os.O_NONBLOCK | (0 if follow else os.O_NOFOLLOW)
    try:
        if stat.S_ISREG(os.stat(path, follow_symlinks=follow).st_mode):
            return open(os.open(path, flags), "rb", buffering=0)
    except (OSError, ValueError):
        pass
    return None
