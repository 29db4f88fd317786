"""What the user told ./configure, remembered for later runs of make."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import pins
from .files import build_root, staged

# Like any configure script, ours takes these from the environment once.
BUILD_VARIABLES = (
    "BASECFLAGS",
    "CC",
    "CFLAGS",
    "CFLAGS_NODIST",
    "CPP",
    "CPPFLAGS",
    "CXX",
    "LDFLAGS",
    "LDFLAGS_NODIST",
    "LIBS",
    "OPT",
    "PKG_CONFIG_PATH",
)


@dataclass
class Settings:
    # The base that make builds when CPYTHON= is not given.
    base: str = pins.DEFAULT_BASE
    # For each base, the user's own tarball or folder.
    sources: dict[str, str] = field(default_factory=dict)
    # Arguments for CPython's configure.
    options: list[str] = field(default_factory=list)

    def save(self) -> None:
        with staged(_path()) as draft:
            draft.write_text(json.dumps(asdict(self), indent=2) + "\n")


def load() -> Settings:
    """The saved settings; a bare make saves the default ones."""
    if not _path().exists():
        Settings(options=options_from_environment()).save()
    return Settings(**json.loads(_path().read_text()))


def options_from_environment() -> list[str]:
    names = [name for name in BUILD_VARIABLES if name in os.environ]
    return [f"{name}={os.environ[name]}" for name in names]


def _path() -> Path:
    return build_root() / "settings.json"
