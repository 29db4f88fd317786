"""Where things are kept, and how to make them whole or not at all."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from .host import BuildError, run, say

ROOT = Path(__file__).resolve().parents[2]


def build_root() -> Path:
    """The folder of build products, under the one where make was run."""
    return Path.cwd() / "build"


def cache_root() -> Path:
    """The folder of downloads and tools, which all checkouts share."""
    if chosen := os.environ.get("CPYTHON_PERF_CACHE"):
        return Path(chosen).resolve()
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(user_cache) / "cpython-perf"


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def fingerprint(*parts: str | Path) -> str:
    """A short digest of some strings and of the contents of some files."""
    texts = [sha256(p) if isinstance(p, Path) else p for p in parts]
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]


def read_stamp(path: Path) -> str:
    return path.read_text() if path.exists() else ""


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs of the driver away from `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f".{path.name}.lock")
    if not file.exists():
        file.touch()
    # Read-only, since sudo make install may have made the file.
    with file.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process that is using {path}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield an unused path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".new-") as tmp:
        draft = Path(tmp) / path.name
        yield draft
        if draft.is_dir() and not draft.is_symlink():
            remove(path)
        draft.replace(path)


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """Return a folder in the cache, having `fill` make it the first time."""
    folder = cache_root() / name
    with locked(folder):
        if not folder.exists():
            with staged(folder) as draft:
                draft.mkdir()
                fill(draft)
    return folder


def link(path: Path, target: Path) -> None:
    if not path.is_symlink() or path.readlink() != target:
        with staged(path) as draft:
            draft.symlink_to(target)


def write_script(path: Path, text: str) -> None:
    with staged(path) as draft:
        draft.write_text(f"#!/bin/sh\n{text}\n")
        draft.chmod(0o755)


def verify(path: Path, expected: str, pin_file: str) -> None:
    """Check a download against its pin, and delete it if it differs."""
    actual = sha256(path)
    if actual != expected:
        path.unlink()
        raise BuildError(
            f"{path.name} has SHA-256 {actual}, but {pin_file} pins "
            f"{expected}. The file was deleted. Try again or use another "
            "mirror; change the pin only for a release you have verified."
        )


def unpack(archive: Path, folder: Path) -> None:
    """Extract an archive that has one top folder, as `folder`."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as tmp:
        # tar(1) refuses paths that leave the folder, which the tarfile
        # module of Python 3.11.2 cannot do.
        run(["tar", "-xof", archive, "-C", tmp])
        tops = list(Path(tmp).iterdir())
        if len(tops) != 1:
            raise BuildError(f"{archive} must hold exactly one top folder.")
        tops[0].rename(folder)
