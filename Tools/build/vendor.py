"""The flame graph's scripts: npm packages pinned by hash, never committed."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

from . import packages
from .files import ROOT, cached, fingerprint, verify
from .host import BuildError, run, say, warn

_PIN_FILE = "Lib/perfprof/vendor.json"
_NPM_PATIENCE = ("--fetch-retries=1", "--fetch-retry-mintimeout=1000")


@dataclass(frozen=True)
class _Pin:
    package: str
    version: str
    sha256: str
    files: dict[str, str]  # path in the tarball: name in vendor/


class _Unavailable(BuildError):
    """npm or its registry is out of reach."""


def files(*, required: bool) -> dict[str, Path]:
    """Map paths in the source tree to the cached scripts."""
    pin_file = ROOT / _PIN_FILE
    if not pin_file.exists():
        return {}
    pins = [_Pin(**fields) for fields in json.loads(pin_file.read_text())]

    def fetch_all(folder: Path) -> None:
        for pin in pins:
            _fetch(pin, folder)

    try:
        folder = cached(f"npm/{fingerprint(pin_file)}", fetch_all)
    except _Unavailable as error:
        if required:
            raise
        warn(f"{error}\nUntil then, perfprof cannot write its HTML page.")
        return {}
    return {f"Lib/perfprof/vendor/{p.name}": p for p in folder.iterdir()}


def _fetch(pin: _Pin, folder: Path) -> None:
    spec = f"{pin.package}@{pin.version}"
    say(f"Fetching {spec} with npm")
    packages.provide("npm", "npm")
    try:
        command = ["npm", "pack", "--ignore-scripts", *_NPM_PATIENCE, spec]
        tarball = folder / run(command, cwd=folder).split()[-1]
    except BuildError as error:
        raise _Unavailable(
            f"cannot fetch {spec}: {error}\nRun make again when npm is "
            "installed and can reach its registry."
        ) from None
    verify(tarball, pin.sha256, _PIN_FILE)
    with tarfile.open(tarball) as archive:
        members = {m.name.removeprefix("package/"): m for m in archive}
        for path, name in pin.files.items():
            member = members.get(path.removeprefix("package/"))
            stream = archive.extractfile(member) if member else None
            if stream is None:
                raise BuildError(f"{spec} has no {path}. Correct {_PIN_FILE}.")
            (folder / name).write_bytes(stream.read())
    tarball.unlink()
