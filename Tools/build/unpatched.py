"""The unpatched base: a CPython release, with Debian's fixes if from there."""

import http.client
import re
import shutil
import tarfile
import urllib.request
from pathlib import Path

from . import apt, pins, settings
from .files import (
    ROOT,
    build_root,
    cache_root,
    fingerprint,
    locked,
    read_stamp,
    remove,
    staged,
    unpack,
    verify,
)
from .host import BuildError, run, say, warn

# These two files are added to the top of the unpacked tree.
ORIGIN = "ORIGIN"  # where the source came from, and the fixes applied
_REQUEST = ".request"  # a digest of what was asked for


def folder(base: str) -> Path:
    return build_root() / base / "base"


def prepare(base: str, *, update: bool = False) -> Path:
    """Unpack the base if need be; `update` looks for new Debian fixes."""
    tree = folder(base)
    supplied = settings.load().sources.get(base)
    request = _describe_request(base, supplied)
    if update:
        apt.expire_indexes()
    with locked(tree):
        if update or read_stamp(tree / _REQUEST) != request:
            with staged(tree) as draft:
                if supplied:
                    origin = _from_user(Path(supplied), draft)
                elif mirror := apt.find_mirror():
                    origin = _from_debian(base, mirror, draft)
                else:
                    origin = _from_download(base, draft)
                (draft / ORIGIN).write_text(origin)
                (draft / _REQUEST).write_text(request)
    return tree


def identity(tree: Path) -> str:
    """A digest that changes whenever the base under a tree does."""
    return fingerprint(tree / ORIGIN, tree / _REQUEST)


def version(tree: Path) -> str:
    """The full version of a source tree, such as 3.13.5."""
    return _parse_version((tree / "Include/patchlevel.h").read_text())


def base_of(supplied: Path) -> str:
    """Which base a tarball or folder of the user's belongs to."""
    header = "Include/patchlevel.h"
    text = ""
    if (supplied / header).is_file():
        text = (supplied / header).read_text()
    elif supplied.is_file() and tarfile.is_tarfile(supplied):
        for member in run(["tar", "-tf", supplied]).splitlines():
            if member.endswith(f"/{header}"):
                text = run(["tar", "-xOf", supplied, member])
    if not text:
        raise BuildError(
            f"{supplied} is not CPython's source: there is no {header} in "
            "it. Give --with-cpython a release tarball, an unpacked one, "
            f"or one of: {', '.join(pins.BASES)}."
        )
    return pins.check_base(".".join(_parse_version(text).split(".")[:2]))


def _select_fixes(series: str, first_fix: str) -> list[str]:
    """The security and crash fixes in a Debian patch series."""
    lines = (line.partition("#")[0].split() for line in series.splitlines())
    names = [words[0] for words in lines if words]
    if first_fix not in names:
        raise BuildError(
            f"Debian's patch series no longer has {first_fix}. Set first_fix "
            f"in {pins.FILE} to the first patch that is not packaging."
        )
    first = names.index(first_fix)
    return [n for i, n in enumerate(names) if i >= first or "CVE-" in n]


def _parse_version(patchlevel_h: str) -> str:
    match = re.search(r'#define PY_VERSION\s+"([^"+]+)', patchlevel_h)
    if match is None:
        raise BuildError("Include/patchlevel.h does not define PY_VERSION.")
    return match[1]


def _repairs(base: str) -> list[Path]:
    """Our patches for Debian fixes that lean on Debian's packaging."""
    return sorted((ROOT / "Misc/repairs" / base).glob("*.patch"))


def _describe_request(base: str, supplied: str | None) -> str:
    if supplied is None:
        pinned = repr(pins.debian(base)), repr(pins.download(base))
        return fingerprint(*pinned, *_repairs(base))
    path = Path(supplied)
    if not path.exists():
        raise BuildError(
            f"{path}, given to --with-cpython, is gone. Run ./configure again."
        )
    content = path / "Include/patchlevel.h" if path.is_dir() else path
    return fingerprint(supplied, content)


def _from_user(supplied: Path, tree: Path) -> str:
    say(f"Unpacking {supplied}")
    if supplied.is_file():
        unpack(supplied, tree)
    elif (supplied / "pyconfig.h").exists():
        raise BuildError(
            f"{supplied} has been configured in place. Run make distclean "
            "there, or give --with-cpython a fresh copy."
        )
    else:
        ignore = shutil.ignore_patterns(".git", "__pycache__")
        shutil.copytree(supplied, tree, symlinks=True, ignore=ignore)
    return f"CPython {version(tree)}, supplied to the build.\n"


def _from_download(base: str, tree: Path) -> str:
    pin = pins.download(base)
    if pin is None:
        raise BuildError(
            f"CPython {base} comes from Debian, and this host has no Debian "
            f"mirror. Get a {base} source tarball and run ./configure "
            "--with-cpython=TARBALL, or set DEBIAN_MIRROR."
        )
    tarball = cache_root() / "downloads" / pin.url.rpartition("/")[2]
    if not tarball.exists():
        say(f"Downloading {pin.url}")
        with staged(tarball) as draft:
            _download(pin.url, draft)
            verify(draft, pin.sha256, pins.FILE)
    verify(tarball, pin.sha256, pins.FILE)
    unpack(tarball, tree)
    return f"CPython {version(tree)}, from {pin.url}.\n"


def _download(url: str, path: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            path.write_bytes(response.read())
    except (OSError, http.client.HTTPException) as error:
        raise BuildError(
            f"cannot download {url}: {error}. Fetch it some other way and "
            "run ./configure --with-cpython=TARBALL."
        ) from None


def _from_debian(base: str, mirror: apt.Mirror, tree: Path) -> str:
    pin = pins.debian(base)
    if mirror.security is None:
        warn(
            "no Debian security mirror is configured, so the latest fixes "
            "may be missing. Set DEBIAN_SECURITY_MIRROR."
        )
    index = apt.Index(mirror.sources("deb-src", pin.suite))
    revision = index.newest_source(pin.package, pin.version)
    say(f"Unpacking Debian's {pin.package} {revision}")
    download = index.cached_source(pin.package, revision)
    tarball = next(download.glob("*.orig.tar.?z"))
    try:
        verify(tarball, pin.sha256, pins.FILE)
    except BuildError:
        remove(download)
        raise
    unpack(tarball, tree)

    debian = tree.with_name("debian")
    unpack(next(download.glob("*.debian.tar.*")), debian)
    series = (debian / "patches/series").read_text()
    fixes = _select_fixes(series, pin.first_fix)
    for patch in [debian / "patches" / n for n in fixes] + _repairs(base):
        _apply_fix(patch, tree)
    heading = (
        f"CPython {pin.version}, with these fixes from Debian's "
        f"{pin.package} {revision}:"
    )
    return "\n  ".join([heading, *fixes]) + "\n"


def _apply_fix(patch: Path, tree: Path) -> None:
    flags = ["-p1", "--fuzz=0", "--force", "--no-backup-if-mismatch"]
    try:
        run(["patch", *flags, "-i", patch], cwd=tree)
    except BuildError as error:
        raise BuildError(
            f"Debian's {patch.name} does not apply: {error}\nSee \"Debian's "
            'fixes" in Doc/maintaining.md, or build another source with '
            "./configure --with-cpython=TARBALL."
        ) from None
