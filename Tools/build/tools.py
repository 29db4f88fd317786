"""The profilers and debuggers that the tests drive."""

import shutil
from pathlib import Path

from . import apt, conda, packages
from .files import cache_root, cached, link

_DEBIAN_PACKAGES = (
    "binutils",
    "bpftrace",
    "chromium",
    "elfutils",
    "g++",
    "gdb",
    "util-linux",
)
# Upstream's DWARF tests skip with a perf older than 6.6, such as Debian 12's.
BACKPORTS = "bookworm-backports"
_NEW_PERF = "perf-6.12"
_SAMPLY = "samply=0.13.1"


def provide_perf() -> None:
    if not shutil.which("perf"):
        packages.install("linux-perf")


def provide(build_folder: Path, *, samply: bool, debuggers: bool) -> Path:
    """Fill tools/bin beside an interpreter, where the tests look.

    Return a folder in which the newer perf is called plain `perf`.
    """
    provide_perf()
    if debuggers:
        packages.install(*_DEBIAN_PACKAGES)
    tools = cache_root() / "tools"
    perf = _new_perf()
    link(tools / "bin" / _NEW_PERF, perf)
    link(tools / "new-perf" / "perf", perf)
    if samply and not shutil.which("samply"):
        link(tools / "bin/samply", conda.environment(_SAMPLY) / "bin/samply")
    link(build_folder / "tools/bin", tools / "bin")
    return tools / "new-perf"


def _new_perf() -> Path:
    def unpack(folder: Path) -> None:
        mirror = apt.require_mirror(_NEW_PERF)
        index = apt.Index(mirror.sources("deb", BACKPORTS))
        packages.install(*index.dependencies("linux-perf"))
        index.unpack_binaries(["linux-perf"], folder)

    return cached(f"tools/{_NEW_PERF}", unpack) / "usr/bin/perf"
