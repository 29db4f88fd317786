"""Turning a staged installation into one that works from any folder."""

import pprint
import re
import runpy
from pathlib import Path

from .files import build_root, cache_root
from .variants import PACKAGE_PREFIX

_SYSCONFIG_DATA = """\
# The build's configuration, with the prefix worked out on import.
import os

_prefix = os.path.realpath(os.path.join(os.path.dirname(__file__), "..", ".."))
_recorded = {recorded}
build_time_vars = {{
    name: value.replace({prefix!r}, _prefix) if type(value) is str else value
    for name, value in _recorded.items()
}}
"""
# The shell runs the second line; to Python it is the start of a string.
_LAUNCHER = """\
#!/bin/sh
'''exec' "$(dirname "$(readlink -f "$0")")/{python}" "$0" "$@"
'''
"""


def relocate(prefix: Path) -> None:
    for data in prefix.glob("lib/python*/_sysconfigdata_*.py"):
        _rewrite_sysconfig(data)
    for path in (
        *prefix.glob("lib/python*/config-*/Makefile"),
        *_regular_files(prefix, "bin/python*-config"),
    ):
        path.write_text(_forget_build_host(path.read_text()))
    for path in _regular_files(prefix, "lib/pkgconfig/*.pc"):
        text = path.read_text().replace(PACKAGE_PREFIX, "${pcfiledir}/../..")
        path.write_text(text)
    _rewrite_launchers(prefix)


def _regular_files(folder: Path, pattern: str) -> list[Path]:
    return [path for path in folder.glob(pattern) if not path.is_symlink()]


def _forget_build_host(text: str) -> str:
    """Drop the rig's compiler wrapper and libraries, which users lack."""
    cache = re.escape(str(cache_root()))
    text = re.sub(rf"{cache}/targets/compilers/\S+-(gcc|clang)", r"\1", text)
    text = re.sub(rf"-[IL]{cache}[^\s'\"]*", "", text)
    text = re.sub(r"\b\w+-linux-gnu-(ar|readelf|g\+\+)(?!\w)", r"\1", text)
    return text.replace(str(build_root()), "/build")


def _rewrite_sysconfig(data: Path) -> None:
    recorded = {
        name: _forget_build_host(value) if isinstance(value, str) else value
        for name, value in runpy.run_path(str(data))["build_time_vars"].items()
    }
    text = _SYSCONFIG_DATA.format(
        recorded=pprint.pformat(recorded, width=10_000), prefix=PACKAGE_PREFIX
    )
    data.write_text(text)
    for stale in data.parent.glob(f"__pycache__/{data.stem}.*"):
        stale.unlink()


def _rewrite_launchers(prefix: Path) -> None:
    python = (prefix / "bin/python3").resolve().name
    launcher = _LAUNCHER.format(python=python).encode()
    for script in _regular_files(prefix, "bin/*"):
        first_line, _, rest = script.read_bytes().partition(b"\n")
        if first_line.startswith(b"#!") and b"python" in first_line:
            script.write_bytes(launcher + rest)
