"""The profilers and debuggers that the tests drive."""

import re
import shutil
from pathlib import Path

from . import apt, conda, foreign, packages
from .files import cache_root, cached, link
from .host import require, run

_DEBUGGERS = (
    "binutils",
    "bpftrace",
    "chromium",
    "elfutils",
    "g++",
    "gdb",
    "util-linux",
)
_NEW_PERF = "perf-6.12"
_OLDEST_FOR_UPSTREAM = [6, 6]
_STABLE = "trixie"
_SAMPLY = "samply=0.13.1"


def provide_perf() -> None:
    packages.provide("perf", "linux-perf")


def provide_debuggers() -> None:
    packages.install(*_DEBUGGERS)


def provide_profilers(build_folder: Path, *, samply: bool) -> None:
    """Fill tools/bin beside an interpreter, where the tests look."""
    folder = cache_root() / "tools/bin"
    link(folder / _NEW_PERF, new_perf())
    if samply and not shutil.which("samply"):
        link(folder / "samply", conda.environment(_SAMPLY) / "bin/samply")
    link(build_folder / "tools/bin", folder)


def new_perf() -> Path:
    """A perf for upstream's DWARF tests, which skip with Debian 12's."""
    installed = require("perf", "Install Linux's perf, 6.6 or later.")
    numbers = re.findall(r"\d+", run([installed, "--version"]))
    if [int(n) for n in numbers[:2]] >= _OLDEST_FOR_UPSTREAM:
        return Path(installed)

    def unpack(folder: Path) -> None:
        mirror = apt.require_mirror(_NEW_PERF)
        index = apt.Index(mirror.sources("deb", apt.BACKPORTS))
        packages.install(*index.dependencies("linux-perf"))
        index.unpack_binaries(["linux-perf"], folder)

    return cached(f"tools/{_NEW_PERF}", unpack) / "usr/bin/perf"


def newest_perf() -> Path:
    """The newest that Debian serves for a stable release."""

    def unpack(folder: Path) -> None:
        mirror = apt.require_mirror("The newest perf")
        backports = f"{_STABLE}-backports"
        sources = [
            s for x in (_STABLE, backports) for s in mirror.sources("deb", x)
        ]
        package = f"linux-perf/{backports}"
        foreign.unpack(apt.Index(sources), package, "perf", folder)

    return cached(f"tools/perf-{_STABLE}-backports", unpack) / "perf"


def patient_perf_config() -> Path:
    """addr2line can take over perf's 1 s to read a tuned build's DWARF."""

    def write(folder: Path) -> None:
        (folder / "config").write_text("[core]\naddr2line-timeout = 60000\n")

    return cached("tools/perf-config", write) / "config"
