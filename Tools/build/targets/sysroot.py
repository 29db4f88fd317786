"""Debian's arm64 packages, unpacked: to compile against and to boot."""

import os
from pathlib import Path

from .. import apt, packages
from ..files import cached, fingerprint, link
from ..host import say

_PACKAGES = (
    "binutils",
    "busybox-static",
    "libc-bin",
    "linux-perf",
    "musl-dev",
    *packages.LIBRARIES,
)


def arm64_index(suite: str = apt.SUITE) -> apt.Index:
    mirror = apt.require_mirror("The aarch64 system")
    return apt.Index(mirror.sources("deb", suite), "arm64")


def arm64_root() -> Path:
    def unpack(folder: Path) -> None:
        say("Unpacking Debian for arm64")
        index = arm64_index()
        newer = arm64_index(apt.BACKPORTS)
        wanted = [*_PACKAGES, *newer.dependencies("linux-perf")]
        index.unpack_binaries(index.with_dependencies(wanted), folder)
        (folder / "opt/new-perf").mkdir(parents=True)
        newer.unpack_binaries(["linux-perf"], folder / "opt/new-perf")
        # musl's packages count on /lib being /usr/lib.  Without this link
        # the linker would settle for libc.a.
        libc = "lib/aarch64-linux-musl/libc.so"
        link(folder / "usr" / libc, Path("/", libc))
        _make_links_relative(folder)

    return cached(f"targets/arm64-{fingerprint(*_PACKAGES)}", unpack)


def _make_links_relative(root: Path) -> None:
    """The linker would follow an absolute link to the host's own file."""
    for path in list(root.rglob("*")):
        if path.is_symlink() and path.readlink().is_absolute():
            target = root / path.readlink().relative_to("/")
            link(path, Path(os.path.relpath(target, path.parent)))
