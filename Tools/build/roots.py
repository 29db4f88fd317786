"""make test-roots: the README's commands, on machines that have only make."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from . import apt, host, packages
from .files import ROOT, build_root

_SUITES = "bookworm", "trixie"
_GOALS = "demo", "test"
# How this host reaches its mirrors, which the roots inherit.
_APT_SETTINGS = "Acquire::http", "Acquire::Check-"
_CERTIFICATES = "NODE_EXTRA_CA_CERTS"
_VARIABLES = "http_proxy", "https_proxy", "no_proxy"


def test(suites: list[str], goals: list[str]) -> int:
    if os.geteuid() != 0:
        raise host.BuildError("make test-roots uses chroot. Run it as root.")
    packages.install("mmdebstrap", "util-linux")
    build_root().mkdir(exist_ok=True)
    results = []
    for suite in suites or _SUITES:
        with tempfile.TemporaryDirectory(dir=build_root()) as folder:
            root = Path(folder, suite)
            _create(suite, root)
            results += [_make(root, goal) == 0 for goal in goals or _GOALS]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


def _create(suite: str, root: Path) -> None:
    host.say(f"Making a minimal Debian {suite}")
    sources = apt.require_mirror("A minimal root").sources("deb", suite)
    options = ["--variant=minbase", "--include=make"]
    settings = host.run(["apt-config", "dump"]).splitlines()
    options += (
        f"--aptopt={s}" for s in settings if s.startswith(_APT_SETTINGS)
    )
    host.run(["mmdebstrap", *options, suite, root, *sources])
    shutil.copy("/etc/hosts", root / "etc")
    shutil.copy(os.environ.get(_CERTIFICATES, os.devnull), root / "ca.pem")
    host.run(["git", "clone", ROOT.as_uri(), root / "src"])


def _make(root: Path, goal: str) -> int:
    environment = ["HOME=/root", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"]
    environment.append(f"{_CERTIFICATES}=/ca.pem")
    environment += (
        f"{k}={v}" for k, v in os.environ.items() if k in _VARIABLES
    )
    # The mounts end with their namespace, before the root is removed.
    setup = [f"mount --rbind {shlex.quote(str(root))} /mnt"]
    setup += (f"mount --rbind /{d} /mnt/{d}" for d in ("dev", "proc", "sys"))
    setup += ["cd /mnt", "pivot_root . mnt", "umount -l /mnt", 'exec "$@"']
    command = ["unshare", "--mount", "sh", "-c", " && ".join(setup), "sh"]
    command += ["env", "-i", *environment, "make", "-C", "/src", goal]
    return host.call(command)
