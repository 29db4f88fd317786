"""The pinned CPython releases, from Misc/sources.toml."""

import tomllib
from dataclasses import dataclass

from .files import ROOT
from .host import BuildError

FILE = "Misc/sources.toml"
_PINS = tomllib.loads((ROOT / FILE).read_text())

DEFAULT_BASE: str = _PINS["default"]
BASES: list[str] = list(_PINS["bases"])


@dataclass(frozen=True)
class DebianPin:
    suite: str
    package: str
    version: str
    sha256: str
    first_fix: str


@dataclass(frozen=True)
class DownloadPin:
    url: str
    sha256: str


def check_base(base: str) -> str:
    if base not in BASES:
        raise BuildError(
            f"CPython {base} is not a base of this fork. "
            f"Choose one of: {', '.join(BASES)}."
        )
    return base


def debian(base: str) -> DebianPin:
    return DebianPin(**_PINS["bases"][base]["debian"])


def download(base: str) -> DownloadPin | None:
    fields = _PINS["bases"][base].get("download")
    return DownloadPin(**fields) if fields else None
