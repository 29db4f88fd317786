"""Minimal Debian systems in folders, and make test-roots.

That target runs the README's commands where there is nothing but make.
"""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import apt, host, packages
from .files import ROOT, build_root

_SUITES = "bookworm", "trixie"
_GOALS = "demo", "test"
# How this host reaches its mirrors, which the roots inherit.
_APT_SETTINGS = "Acquire::http", "Acquire::Check-"
_CERTIFICATES = "NODE_EXTRA_CA_CERTS"
_VARIABLES = "http_proxy", "https_proxy", "no_proxy"
_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def test(suites: list[str], goals: list[str]) -> int:
    results = []
    for suite in suites or _SUITES:
        with fresh(suite, "make") as root:
            copy_checkout(root, "/src")
            commands = [f"make {goal}" for goal in goals or _GOALS]
            results += [run(root, "/src", command) for command in commands]
    return report(results)


def report(results: list[bool]) -> int:
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


@contextmanager
def fresh(suite: str, *included: str) -> Iterator[Path]:
    if os.geteuid() != 0:
        raise host.BuildError("only root can enter a minimal system.")
    packages.install("mmdebstrap", "util-linux")
    build_root().mkdir(exist_ok=True)
    host.say(f"Making a minimal Debian {suite}")
    sources = apt.require_mirror("A minimal root").sources("deb", suite)
    options = ["--variant=minbase", *(f"--include={p}" for p in included)]
    settings = host.run(["apt-config", "dump"]).splitlines()
    options += (
        f"--aptopt={s}" for s in settings if s.startswith(_APT_SETTINGS)
    )
    with tempfile.TemporaryDirectory(dir=build_root()) as folder:
        root = Path(folder, suite)
        host.run(["mmdebstrap", *options, suite, root, *sources])
        shutil.copy("/etc/hosts", root / "etc")
        shutil.copy(os.environ.get(_CERTIFICATES, os.devnull), root / "ca.pem")
        yield root


def copy_checkout(root: Path, place: str) -> None:
    """As it is committed."""
    host.run(["git", "clone", ROOT.as_uri(), f"{root}{place}"])


def run(
    root: Path,
    folder: str,
    script: str,
    mounts: Sequence[tuple[str, str]] = (),
) -> bool:
    """`mounts` has folders of the host, each with its place in the root."""
    environment = ["HOME=/root", f"PATH={_PATH}", f"{_CERTIFICATES}=/ca.pem"]
    environment += (
        f"{k}={v}" for k, v in os.environ.items() if k in _VARIABLES
    )
    shared = [(str(root), ""), *((d, d) for d in ("/dev", "/proc", "/sys"))]
    # The mounts end with their namespace, before the root is removed.
    setup = [
        shlex.join(["mount", "--mkdir", "--rbind", source, f"/mnt{place}"])
        for source, place in (*shared, *mounts)
    ]
    setup += ["cd /mnt", "pivot_root . mnt", "umount -l /mnt", 'exec "$@"']
    command = ["unshare", "--mount", "sh", "-c", " && ".join(setup), "sh"]
    command += ["env", "-i", "-C", folder, *environment, "sh", "-c", script]
    return host.call(command) == 0
