"""Find the files of recorded processes, also in other namespaces.

A container's files stay within reach after it has exited, because its
root directory and mount namespace are held open.
"""

import os
import re
import resource
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from . import procfs
from .events import Mapping
from .names import Names

_JITDUMP = re.compile(r"/jit-\d+\.dump$")
_MAP = re.compile(r"/tmp/perf-(\d+)\.map")


@dataclass
class _Place:
    # What to put before the process's paths to make them ours.
    root: str = ""
    # The process's ID as it sees it, if it was still there to be asked.
    inner_pid: int | None = None
    nested: bool = False
    # The maps and dumps that it may have written.
    files: set[str] = field(default_factory=set)


def names_code(mapping: Mapping) -> bool:
    """Say whether a mapping is a sign that the process writes names."""
    if not mapping.executable:
        return bool(_MAP.fullmatch(mapping.path))
    return mapping.anonymous or bool(_JITDUMP.search(mapping.path))


class Whereabouts(ExitStack):
    """Knows where each process keeps its binaries and its names."""

    def __init__(self, archive: Path | None = None) -> None:
        """For a past recording, `archive` is where its maps may be."""
        super().__init__()
        # A map is held open for each process.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._archive = archive
        self._places: dict[int, _Place] = {}
        self._names: dict[int, Names] = {}
        self._roots = {_root_identity("self"): ""}
        self._deleted: dict[tuple[str, bytes], str] = {}

    @property
    def pids(self) -> list[int]:
        return list(self._places)

    def watch(self, pid: int, parent: int | None = None) -> None:
        """Look at a process while it is there. Repeat if it may have moved."""
        if pid not in self._places:
            origin = self._places.get(parent or 0, _Place())
            inner_pid = None if origin.nested else pid
            self._places[pid] = _Place(origin.root, inner_pid, origin.nested)
        place = self._places[pid]
        with suppress(OSError):
            pids = procfs.status(pid).get("NSpid", str(pid)).split()
            place.inner_pid, place.nested = int(pids[-1]), len(pids) > 1
            place.root = self._hold_root(pid)
        if not place.nested:
            place.files.add(self._map_path(place))

    def follow(self, mapping: Mapping) -> Names:
        """Return the names of a process that names_code() holds for."""
        place = self._place(mapping.pid)
        names = self._names.setdefault(mapping.pid, Names())
        if place.inner_pid is None and (own := _MAP.fullmatch(mapping.path)):
            place.inner_pid = int(own[1])
        if not mapping.anonymous:
            path = place.root + mapping.path
        elif place.inner_pid is not None:
            path = self._map_path(place)
        else:
            return names
        # A tool may map the perf map of another process.
        if mapping.executable or path == self._map_path(place):
            place.files.add(path)
        names.follow(path)
        if self._archive:
            names.follow(str(self._archive / Path(path).name))
        else:
            names.growing = True
        return names

    def forget_names(self, pid: int) -> None:
        self._names.pop(pid, None)

    def files(self, pid: int) -> set[str]:
        return self._place(pid).files

    def binary(self, mapping: Mapping) -> str:
        """Return a path by which we and perf can open a mapped file."""
        if mapping.path.endswith(procfs.DELETED):
            key = (mapping.path, mapping.identity)
            if key not in self._deleted:
                self._deleted[key] = self._hold_deleted(mapping)
            return self._deleted[key]
        root = self._place(mapping.pid).root
        if root and os.path.exists(root + mapping.path):
            return root + mapping.path
        return mapping.path

    def _place(self, pid: int) -> _Place:
        if pid not in self._places:
            self.watch(pid)
        return self._places[pid]

    @staticmethod
    def _map_path(place: _Place) -> str:
        return f"{place.root}/tmp/perf-{place.inner_pid}.map"

    def _hold(self, path: str, flags: int) -> str:
        descriptor = os.open(path, flags)
        self.callback(os.close, descriptor)
        return procfs.path_to(descriptor)

    def _hold_root(self, pid: int) -> str:
        identity = _root_identity(pid)
        if identity not in self._roots:
            self._hold(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
            self._roots[identity] = self._hold(f"/proc/{pid}/root", os.O_PATH)
        return self._roots[identity]

    def _hold_deleted(self, mapping: Mapping) -> str:
        """Reach a binary that an upgrade replaced under a live process."""
        for name in (f"map_files/{mapping.start:x}-{mapping.end:x}", "exe"):
            link = f"/proc/{mapping.pid}/{name}"
            with suppress(OSError):
                if os.readlink(link) == mapping.path and _is_elf(link):
                    return self._hold(link, os.O_RDONLY)
        return mapping.path


def _root_identity(pid: int | str) -> tuple[int, ...]:
    root = os.stat(f"/proc/{pid}/root")
    return os.stat(f"/proc/{pid}/ns/mnt").st_ino, root.st_dev, root.st_ino


def _is_elf(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"
