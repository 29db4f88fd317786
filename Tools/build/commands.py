"""One function for each make target."""

import os
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import (
    fuzzing,
    host,
    images,
    lint,
    newest,
    packages,
    pins,
    roots,
    shipping,
    source,
    suite,
    testing,
    tools,
    unpatched,
)
from .builder import Build
from .files import ROOT, build_root, remove, unpack
from .host import BuildError
from .runner import Runner


def _words(variable: str) -> list[str]:
    """The value of a make variable, which make hands on in the environment."""
    return shlex.split(os.environ.get(variable, ""))


def build_ours(build: Build) -> int:
    build.make()
    if not build.is_tuned:
        host.say(
            "This build is for development, and is not tuned. make package "
            "and ./configure --enable-optimizations are."
        )
    return 0


def build_unpatched(build: Build) -> int:
    print(build.unpatched().make())
    return 0


def demo(build: Build) -> int:
    python = build.make()
    page = os.path.relpath(build_root() / "demo.html")
    example = os.path.relpath(ROOT / "Tools/demo/example.py")
    record = ["-m", "perfprof", "record", "--mode=wall", "-o", page]
    return host.call([python, *record, example])


def run(build: Build) -> int:
    script = Path(os.environ.get("SCRIPT", "")).resolve()
    if not script.is_file():
        raise BuildError(
            f"{script} is not a file. Use: make run SCRIPT=file.py"
        )
    command = [*_words("PYFLAGS"), str(script), *_words("ARGS")]
    return Runner(build).run(command, shared=[script, script.parent])


def test(build: Build) -> int:
    return testing.run_tests(build, _words("TESTS"), _words("TESTOPTS"))


def test_tools(_build: Build) -> int:
    packages.install("gpg", "gpg-agent")
    packages.provide("npm", "npm")
    folders = testing.DRIVER_TESTS, "Tools/bench/tests"
    return testing.run_host_tests(folders, "test_*.py", _words("TESTOPTS"))


def test_packages(build: Build) -> int:
    tools.provide_perf()
    packages.install("util-linux")
    os.environ["TESTED_PACKAGE"] = str(shipping.package(build))
    os.environ["TESTED_DIST"] = str(shipping.dist(build.base))
    folders = [testing.DRIVER_TESTS]
    return testing.run_host_tests(folders, "shipped_*.py", _words("TESTOPTS"))


def test_newest(build: Build) -> int:
    return newest.test(build.base, _words("GOALS"))


def test_roots(_build: Build) -> int:
    return roots.test(_words("SUITES"), _words("GOALS"))


def test_images(_build: Build) -> int:
    return images.test(_words("IMAGES"))


def compare_suite(build: Build) -> int:
    return suite.compare(build, _words("TESTS"))


def bench(build: Build) -> int:
    """Measure the package, unless VARIANT= names another build."""
    with tempfile.TemporaryDirectory(dir=build_root()) as scratch:
        if os.environ.get("VARIANT"):
            python = build.make()
        else:
            unpack(shipping.package(build), Path(scratch, "package"))
            python = Path(scratch, "package/bin/python3")
        flags = [f"--python={python}", *_words("BENCHFLAGS")]
        # Tuned bases would take a training run each.
        if os.environ.get("VARIANT") and not build.is_tuned:
            plain = build.plus("no-frame-pointers").unpatched()
            flags.append(f"--base={build.unpatched().make()}")
            flags.append(f"--base-without-frame-pointers={plain.make()}")
        status = _run_tool("Tools.bench", flags)
        if _words("BENCHFLAGS"):
            return status
        return status or _bench_perfprof(python)


def bench_perfprof(build: Build) -> int:
    return _bench_perfprof(build.make())


def _bench_perfprof(python: Path) -> int:
    packages.install("chromium")
    return _run_tool("Tools.bench.profilers", [str(python)]) or host.call(
        [python, "-m", "test.test_perfprof.timings"]
    )


def fuzz(_build: Build) -> int:
    return fuzzing.run(int(os.environ.get("SECONDS_TO_FUZZ", 0)))


def compat(build: Build) -> int:
    # Tuning changes no interface, so the untuned base serves for both.
    base = build.without("release", "relocatable").unpatched()
    sides = [f"--python={build.make()}", f"--base={base.make()}"]
    status = _run_tool("Tools.compat", sides + _words("COMPATFLAGS"))
    if "-k" in _words("COMPATFLAGS"):
        return status
    return testing.run_tests(build, [testing.SAMPLY_TESTS], []) or status


def _run_tool(tool: str, flags: list[str]) -> int:
    tools.provide_perf()
    command = [sys.executable, "-m", tool, *flags]
    return host.call(command, env={"PYTHONPATH": str(ROOT)})


def refresh(build: Build) -> int:
    for name in source.refresh(build.base, check=False):
        print(f"patches/{build.base}/{name}")
    return 0


def check_patches(build: Build) -> int:
    if stale := source.refresh(build.base, check=True):
        raise BuildError(
            f"a refresh would change {', '.join(stale)}. Run make refresh "
            f"CPYTHON={build.base} and commit the result."
        )
    return 0


def reformat(_build: Build) -> int:
    lint.reformat()
    return 0


def install(build: Build, target: str = "install") -> int:
    variables = {
        name: os.path.abspath(os.environ[name])
        for name in ("DESTDIR", "prefix")
        if os.environ.get(name)
    }
    shipping.install(build, target, variables)
    return 0


def altinstall(build: Build) -> int:
    return install(build, "altinstall")


def package(build: Build) -> int:
    shipping.package(build)
    if not shipping.packaged(build).is_tuned:
        host.say("This package is not tuned: see Doc/installing.md.")
    return 0


def dist(build: Build) -> int:
    shipping.dist(build.base)
    return 0


def clean(build: Build) -> int:
    remove(build.folder)
    return 0


def distclean(_build: Build) -> int:
    links = (f"python{base}" for base in pins.BASES)
    for name in "build", "dist", "python", *links:
        remove(Path(name))
    return 0


def update(build: Build) -> int:
    unpatched.prepare(build.base, update=True)
    return build_ours(build)


COMMANDS: dict[str, Callable[[Build], int]] = {
    "all": build_ours,
    "unpatched": build_unpatched,
    "demo": demo,
    "run": run,
    "test": test,
    "bench": bench,
    "bench-perfprof": bench_perfprof,
    "fuzz": fuzz,
    "compat": compat,
    "refresh": refresh,
    "check-patches": check_patches,
    "update": update,
    "test-tools": test_tools,
    "test-packages": test_packages,
    "test-newest": test_newest,
    "test-roots": test_roots,
    "test-images": test_images,
    "compare-suite": compare_suite,
    "lint": lint.lint,
    "format": reformat,
    "install": install,
    "altinstall": altinstall,
    "package": package,
    "dist": dist,
    "clean": clean,
    "distclean": distclean,
}
