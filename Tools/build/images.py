"""make test-images: the Dockerfiles' Debian stages, without Docker."""

import re
from contextlib import ExitStack
from pathlib import Path

from . import host, roots
from .files import ROOT

_SUITES = {"debian:12-slim": "bookworm"}
_MOUNT = re.compile(r"--mount=from=(\S+),source=(\S+),target=(\S+) +")
# What must work in the last Debian stage of each file.
_CHECKS = {
    "alpine": "tar -tf /src/dist/*.tar.gz | grep /Python/perf_trampoline.c",
    "debian": (
        "pip --version && python -c 'import ctypes, lzma, sqlite3, ssl' && "
        "python -m perfprof record -o it.html -o - -c "
        "'def hot(): sum(range(10**7))\nhot()' | grep -m1 'hot .*builtin_sum'"
    ),
}


def test(names: list[str]) -> int:
    if unknown := set(names) - _CHECKS.keys():
        raise host.BuildError(f"there is no Misc/Dockerfile.{min(unknown)}")
    return roots.report([_build(name) for name in names or _CHECKS])


def _instructions(name: str) -> list[list[str]]:
    text = (ROOT / f"Misc/Dockerfile.{name}").read_text().replace("\\\n", "")
    lines = [line for line in text.splitlines() if line[:1].isupper()]
    return [line.split(maxsplit=1) for line in lines]


def _build(name: str) -> bool:
    stages: dict[str, Path] = {}
    root, folder = Path(), "/"
    with ExitStack() as stack:
        for verb, rest in _instructions(name):
            if verb == "FROM":
                image, _, stage = rest.partition(" AS ")
                if image not in _SUITES:
                    host.say(f"Not run: all from {image} on")
                    break
                root = stack.enter_context(roots.fresh(_SUITES[image]))
                stages[stage], folder = root, "/"
            elif verb == "COPY":
                roots.copy_checkout(root, rest.removeprefix(". "))
            elif verb == "WORKDIR":
                folder = rest
            elif verb == "RUN":
                mounts = [
                    (f"{stages[stage]}{source}", target)
                    for stage, source, target in _MOUNT.findall(rest)
                ]
                if not roots.run(root, folder, _MOUNT.sub("", rest), mounts):
                    return False
        return roots.run(root, "/tmp", _CHECKS[name])
