"""make install, make package and make dist."""

import os
import shutil
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import host, source, unpatched, variants
from .builder import Build
from .files import ROOT, link, remove, staged
from .relocate import relocate
from .targets import toolchain

_NAME = "cpython-perf"


def install(build: Build, target: str, variables: Mapping[str, str]) -> None:
    """Run CPython's `install` or `altinstall`, with variables like DESTDIR."""
    build.make()
    # CPython's install rules race with each other under -j.
    build.make("-j1", target, *(f"{k}={v}" for k, v in variables.items()))


def packaged(build: Build) -> Build:
    """The build that make package packs: tuned, wherever that can be."""
    untuned = {"quick", "pydebug", "sanitizers"} & set(
        build.variant.split("+")
    )
    # Training has to run the interpreter.
    if not untuned and not toolchain.is_emulated(build.target):
        build = build.plus("release")
    return build.plus("relocatable")


def package(build: Build) -> Path:
    """Write the relocatable binary package and return its path."""
    build = packaged(build)
    tree = source.prepare(build.base, need_scripts=True)
    with tempfile.TemporaryDirectory(dir=tree.parent) as stage:
        install(build, "install", {"DESTDIR": stage})
        prefix = Path(stage + variants.PACKAGE_PREFIX)
        _drop_rarely_used_bytecode(prefix)
        relocate(prefix)
        link(prefix / "bin/python", Path("python3"))
        notices = prefix / "share/doc" / _NAME
        _write_notices(notices, tree)
        if libraries := toolchain.static_libraries(build.target):
            for licence in (libraries / "licenses").iterdir():
                shutil.copy(licence, notices / f"LICENSE.{licence.name}")
        contents = {path.name: path for path in prefix.iterdir()}
        return _archive(f"{_release(tree)}-{build.target}", contents)


def dist(base: str) -> Path:
    """Write the complete patched source and return the tarball's path."""
    tree = source.prepare(base, need_scripts=True)
    contents = {name: tree / name for name in source.contents(tree)}
    with tempfile.TemporaryDirectory() as scratch:
        notices = Path(scratch) / _NAME
        _write_notices(notices, tree)
        return _archive(_release(tree), contents | {f"Misc/{_NAME}": notices})


def _release(tree: Path) -> str:
    return f"{_NAME}-{unpatched.version(tree)}+{source.fork_version()}"


def _write_notices(folder: Path, tree: Path) -> None:
    """CPython's licence asks for a copy of itself and a list of changes."""
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", folder)
    shutil.copy(tree / "LICENSE", folder / "LICENSE.CPython")
    summary = (ROOT / "Misc/changes-to-cpython.txt").read_text()
    origin = (tree / unpatched.ORIGIN).read_text()
    (folder / "CHANGES").write_text(f"{summary}\nBased on {origin}")


def _drop_rarely_used_bytecode(prefix: Path) -> None:
    for pattern in "lib/**/*.opt-?.pyc", "lib/python*/test/**/__pycache__":
        for path in list(prefix.glob(pattern)):
            remove(path)


def _archive(name: str, contents: Mapping[str, Path]) -> Path:
    def anonymise(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = "root"
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        member.mtime = int(member.mtime)
        return member

    tarball = Path.cwd() / "dist" / f"{name}.tar.gz"
    host.say(f"Writing {os.path.relpath(tarball)}")
    with (
        staged(tarball) as draft,
        tarfile.open(draft, "w:gz", compresslevel=6) as archive,
    ):
        for member, path in sorted(contents.items()):
            archive.add(path, f"{name}/{member}", filter=anonymise)
    return tarball
