"""make test-newest: the fork on the release that Debian's testing serves."""

from pathlib import Path

from . import apt, host, pins
from .files import ROOT, build_root

_SUITE = "testing"
_TARGETS = ("test", "compat", "compare-suite")


def test(base: str, targets: list[str]) -> int:
    folder = build_root() / "newest"
    folder.mkdir(parents=True, exist_ok=True)
    source = f"--with-cpython={_tarball(base)}"
    return host.call(
        ["sh", ROOT / "configure", source], cwd=folder
    ) or host.call(
        ["make", "--no-print-directory", *(targets or _TARGETS)], cwd=folder
    )


def _tarball(base: str) -> Path:
    mirror = apt.require_mirror(f"The newest CPython {base}")
    index = apt.Index(apt.Mirror(mirror.main, None).sources("deb-src", _SUITE))
    package = pins.debian(base).package
    download = index.cached_source(package, index.newest_source(package))
    return next(download.glob("*.orig.tar.?z"))
