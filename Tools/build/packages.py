"""Installing missing Debian packages on the host."""

import functools
import os
import platform
import re
import shutil

from .files import cache_root, locked
from .host import BuildError, run, say, warn

# For the standard modules that a server is likely to import, and perfprof.
LIBRARIES = (
    "libbz2-dev",
    "libdw-dev",
    "libffi-dev",
    "liblzma-dev",
    "libncurses-dev",
    "libreadline-dev",
    "libsqlite3-dev",
    "libssl-dev",
    "uuid-dev",
    "zlib1g-dev",
)
BUILD = (
    "autoconf",
    "ca-certificates",
    "ccache",
    "gcc",
    "git",
    "libc6-dev",
    "make",
    "patch",
    "pkg-config",
    "xz-utils",
    *LIBRARIES,
)
_UBUNTU_NAMES = {
    "chromium": "chromium-browser",
    "linux-perf": f"linux-tools-{platform.release()}",
}


def install(*packages: str) -> None:
    """Install those of the packages that the host lacks.

    Failure is only a warning, since the host may have the same programs from
    elsewhere.  Whoever then misses a program says so.
    """
    if not packages or not shutil.which("dpkg-query"):
        return
    missing = sorted(set(map(local_name, packages)) - _installed())
    if not missing:
        return
    names = " ".join(missing)
    if os.environ.get("INSTALL_PACKAGES") == "no":
        warn(f"these packages are not installed: {names}")
        return
    # apt-get update fails, and does not wait, if another is running.
    with locked(cache_root() / "apt-get"):
        say(f"Installing {names}")
        _apt_get_install(missing)


def local_name(package: str) -> str:
    """What the host's distribution calls one of Debian's packages."""
    release = platform.freedesktop_os_release()
    family = f"{release['ID']} {release.get('ID_LIKE', '')}".split()
    return (
        _UBUNTU_NAMES.get(package, package) if "ubuntu" in family else package
    )


def are_available(*packages: str) -> bool:
    """Whether all of the packages are installed, or could be."""
    if not shutil.which("dpkg-query"):
        return False
    missing = set(packages) - _installed()
    if not missing or os.environ.get("INSTALL_PACKAGES") == "no":
        return not missing
    with locked(cache_root() / "apt-get"):
        _update()
    listing = run(["apt-cache", "policy", *missing], env={"LC_ALL": "C"})
    return len(re.findall(r"Candidate: [^(]", listing)) == len(missing)


def _apt_get(*arguments: str) -> None:
    command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    command += ["-o", "DPkg::Lock::Timeout=600", *arguments]
    run(command if os.geteuid() == 0 else ["sudo", *command])


@functools.cache
def _update() -> None:
    try:
        _apt_get("update")
    except BuildError as error:
        # One unreachable third-party source is enough to cause this.
        warn(str(error))


def _apt_get_install(missing: list[str]) -> None:
    _update()
    try:
        _apt_get("install", "--no-install-recommends", *missing)
    except BuildError as error:
        warn(f"{error}\nAs root, run: apt-get install {' '.join(missing)}")


def provide(program: str, package: str) -> None:
    """Install a package, unless its program is on PATH from elsewhere."""
    if not shutil.which(program):
        install(package)


def _installed() -> set[str]:
    listing = run(["dpkg-query", "-Wf", "${db:Status-Status} ${Package}\n"])
    rows = (line.split() for line in listing.splitlines())
    return {name for status, name in rows if status == "installed"}
