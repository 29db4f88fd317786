"""Regenerating the files that CPython derives from those we hook."""

import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from .files import cached, fingerprint
from .host import run, say

_AUTOCONF_INPUTS = (
    "configure.ac",
    "configure.perf.ac",
    "configure.tuning.ac",
    "aclocal.m4",
)
_CASE_GENERATORS = {
    "Python/generated_cases.c.h": "Tools/cases_generator/tier1_generator.py",
    "Python/executor_cases.c.h": "Tools/cases_generator/tier2_generator.py",
}


def regenerate(files: Mapping[str, Path]) -> dict[str, Path]:
    """Given the origin of each source file, return the generated ones."""
    return _configure_script(files) | _interpreter_cases(files)


def _configure_script(files: Mapping[str, Path]) -> dict[str, Path]:
    inputs = {name: files[name] for name in _AUTOCONF_INPUTS if name in files}

    def generate(folder: Path) -> None:
        say("Regenerating configure")
        for name, origin in inputs.items():
            shutil.copy(origin, folder / name)
        run(["autoconf"], cwd=folder)
        run(["autoheader"], cwd=folder)
        shutil.rmtree(folder / "autom4te.cache", ignore_errors=True)

    folder = cached(f"generated/{fingerprint(*inputs.values())}", generate)
    return {name: folder / name for name in ("configure", "pyconfig.h.in")}


def _interpreter_cases(files: Mapping[str, Path]) -> dict[str, Path]:
    bytecodes = files.get("Python/bytecodes.c")
    if bytecodes is None:
        return {}

    def generate(folder: Path) -> None:
        say("Regenerating the interpreter's cases")
        (folder / "Python").mkdir()
        for name, generator in _CASE_GENERATORS.items():
            script = [sys.executable, "-B", str(files[generator])]
            run([*script, "-o", folder / name, bytecodes])

    # The base's own output stands for the version of the generators.
    key = fingerprint(bytecodes, *(files[name] for name in _CASE_GENERATORS))
    folder = cached(f"generated/{key}", generate)
    return {name: folder / name for name in _CASE_GENERATORS}
