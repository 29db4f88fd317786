"""The complete patched source: hooks, our files and generated files."""

import filecmp
import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from . import frame_changes, generated, upstream_tests, vendor
from .files import ROOT, locked, read_stamp, remove, staged
from .hooks import HookTree

_OVERLAY_FOLDERS = (
    "Include",
    "Lib",
    "Modules",
    "Objects",
    "Python",
    "Tools/gdb",
    "Tools/tuning",
)
# Hooks include these in CPython's configure.ac and Makefile.pre.in.
_FRAGMENTS = {
    "configure.ac": "configure.perf.ac",
    "configure.tuning.ac": "configure.tuning.ac",
    "Makefile.pre.in": "Makefile.perf.in",
}
_MANIFEST = ".manifest"


def prepare(base: str, *, need_scripts: bool = False) -> Path:
    """Bring the source tree up to date, touching only files that differ."""
    hooks = HookTree(base)
    tree = hooks.path.with_name("source")
    with locked(tree):
        hooks.update()
        files = {name: hooks.path / name for name in hooks.files()}
        upstream_tests.set_aside(files)
        files |= _overlay()
        files |= generated.regenerate(files)
        frame_changes.check(files)
        files |= vendor.files(required=need_scripts)
        if tree.exists():
            _synchronise(tree, files)
        else:
            with staged(tree) as draft:
                _synchronise(draft, files)
    return tree


def refresh(base: str, *, check: bool) -> list[str]:
    """Write the hook tree back to patches/; return the patches changed."""
    hooks = HookTree(base)
    with locked(hooks.path.with_name("source")):
        return hooks.refresh(check=check)


def contents(tree: Path) -> list[str]:
    """The files of a prepared tree, without what builds have left in it."""
    return sorted(json.loads((tree / _MANIFEST).read_text()))


def fork_version() -> str:
    header = ROOT / "Include/internal/pycore_perf_version.h"
    pattern = r'#define PY_PERF_FORK_VERSION "(.+)"'
    return str(re.findall(pattern, header.read_text())[0])


def _overlay() -> dict[str, Path]:
    files = {
        path.relative_to(ROOT).as_posix(): path
        for folder in _OVERLAY_FOLDERS
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    for ours, name in _FRAGMENTS.items():
        if (ROOT / ours).exists():
            files[name] = ROOT / ours
    return files


def _synchronise(tree: Path, files: Mapping[str, Path]) -> None:
    # The manifest spares a comparison when an origin has not been touched.
    before = json.loads(read_stamp(tree / _MANIFEST) or "{}")
    after = {}
    for name, origin in files.items():
        status = origin.stat()
        after[name] = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
        copy = tree / name
        if copy.exists() and (
            before.get(name) == after[name]
            or filecmp.cmp(origin, copy, shallow=False)
        ):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(origin, copy)
    for name in before.keys() - after.keys():
        _delete(tree / name)
    if after != before:
        with staged(tree / _MANIFEST) as draft:
            draft.write_text(json.dumps(after))


def _delete(file: Path) -> None:
    file.unlink(missing_ok=True)
    # An empty folder left under Lib would still import, as a namespace.
    for folder in file.parents:
        if folder.exists():
            if any(p.name != "__pycache__" for p in folder.iterdir()):
                break
            remove(folder)
