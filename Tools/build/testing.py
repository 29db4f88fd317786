"""make test: the perf tests under CPython's runner, where a skip fails."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import BinaryIO

from . import chance, host, pins, tools, unpatched
from .builder import Build
from .files import ROOT
from .runner import Runner

DRIVER_TESTS = "Tools/build/tests"
# make compat runs these, since samply comes from conda-forge.
SAMPLY_TESTS = "test_samply_profiler"

_EVERYWHERE = ("test_perf_profiler", "test_perfmaps")
_ON_X86_64_GLIBC = ("test_perfprof", "test_perf_safety", "test_perf_unwinders")
# What an emulated machine has time for. Only glibc's rig has libdw.
_IN_GLIBC_GUEST = ("test_perfprof.test_core",)
# These repeat others on larger inputs, which would take it minutes.
_NOT_IN_GUESTS = (
    "*.LinedCallTreeTest.test_cold_*",
    "*.LinedCallTreeTest.test_threads",
    "*.LinedCallTreeTest.test_with_*",
    "*.test_a_function_past_the_limit_*",
)
_UPSTREAM_PROFILER = "test_upstream_perf_profiler"
_UPSTREAM_MAPS = "test_upstream_perfmaps"
PERF_TESTS = (
    *_EVERYWHERE,
    SAMPLY_TESTS,
    *_ON_X86_64_GLIBC,
    "test_perf_jit_build",
    _UPSTREAM_PROFILER,
    _UPSTREAM_MAPS,
)
# This needs functions that only 3.13's _testinternalcapi has.
_NOT_FOR_OTHER_BASES = "test_pre_fork_compile"

_IMPORTS = "import ctypes, pyexpat, ssl, zlib"
_TIMEOUT_SECONDS = 1800


@dataclass(frozen=True)
class Result:
    passed: int
    failed: int
    unlucky: list[str] = field(default_factory=list)


def count(output: str, status: int) -> Result:
    """Read unittest's last summary in the output of python -m test -v."""
    pattern = r"(?m)^Ran (\d+) tests? in .*\n\n(?:OK|FAILED)(.*)"
    summaries = re.findall(pattern, output)
    if not summaries:
        return Result(0, 1)  # The module crashed, or skipped as a whole.
    ran, details = summaries[-1]
    kinds = "failures|errors|skipped|unexpected successes"
    failed = sum(map(int, re.findall(rf"(?:{kinds})=(\d+)", details)))
    passed = max(int(ran) - failed, 0)
    if not failed and (status != 0 or not passed):
        failed = 1  # A leak, a changed environment, or nothing to run.
    return Result(passed, failed, chance.may_be_unlucky(output))


def default_tests(build: Build) -> list[str]:
    if build.traits.tests:
        return list(build.traits.tests)
    tests = list(_EVERYWHERE)
    if build.target == "x86_64-linux-gnu":
        tests = [*_ON_X86_64_GLIBC, *tests]
    elif build.target == "aarch64-linux-gnu":
        tests += _IN_GLIBC_GUEST
    if build.traits.upstream_tests:
        tests.append(_UPSTREAM_PROFILER)
        if build.base == pins.DEFAULT_BASE:
            tests.append(_UPSTREAM_MAPS)
    return tests


def run_tests(build: Build, tests: list[str], options: list[str]) -> int:
    tests = tests or default_tests(build)
    if _UPSTREAM_PROFILER in tests:
        unpatched.prepare(pins.DEFAULT_BASE)
    runner = Runner(build)
    if not runner.emulated:
        tools.provide_profilers(build.folder, samply=SAMPLY_TESTS in tests)
        if not set(tests).isdisjoint(_ON_X86_64_GLIBC):
            tools.provide_debuggers()
    if runner.run(["-c", _IMPORTS]) != 0:
        raise host.BuildError(
            f"{build} cannot {_IMPORTS}. Install the libraries' headers, "
            "then run make clean and make."
        )

    def run_one(test: str) -> Result:
        first = _run_module(runner, test, options)
        if not first.unlucky:
            return first
        host.say(f"Recording once more: {', '.join(first.unlucky)}")
        chosen = [f"--match={name}" for name in first.unlucky]
        second = _run_module(runner, test, options, chosen)
        return Result(first.passed + second.passed, second.failed)

    # Upstream's test deletes every perf map that appears while it runs, so
    # it runs alone, unless each test has a guest and a /tmp to itself.
    shared_tmp = not runner.emulated
    alone = [t for t in tests if t == _UPSTREAM_PROFILER and shared_tmp]
    with ThreadPoolExecutor(host.jobs()) as pool:
        results = list(pool.map(run_one, [t for t in tests if t not in alone]))
    results += map(run_one, alone)
    if "hardened" in build.variant.split("+"):
        os.environ["TESTED_BUILD"] = str(build.folder)
        results.append(_run_on_host(DRIVER_TESTS, "built_hardening.py", []))

    return _report(results)


def run_host_tests(
    folders: Sequence[str], pattern: str, options: list[str]
) -> int:
    """Run tests of the tools with the host's Python."""
    return _report([_run_on_host(f, pattern, options) for f in folders])


def _run_on_host(folder: str, pattern: str, options: list[str]) -> Result:
    command = [sys.executable, "-m", "unittest", "discover", "-v"]
    command += ["-s", folder, "-t", ".", "-p", pattern, *options]
    return _observe(
        f"{folder}/{pattern}",
        lambda log: host.call(command, cwd=ROOT, output=log),
    )


def _report(results: list[Result]) -> int:
    failed = sum(result.failed for result in results)
    print(f"{sum(r.passed for r in results)} passed, {failed} failed")
    return 1 if failed else 0


def _run_module(
    runner: Runner, test: str, options: list[str], chosen: Sequence[str] = ()
) -> Result:
    build = runner.build
    upstream = test in (_UPSTREAM_PROFILER, _UPSTREAM_MAPS)
    command = ["-m", "test", "-v", f"--timeout={_TIMEOUT_SECONDS}"]
    if not upstream:
        command += build.traits.runner_options
    elif build.base != pins.DEFAULT_BASE:
        command += ["-i", _NOT_FOR_OTHER_BASES]
    left_out = build.traits.left_out
    if runner.emulated:
        command.append("--tempdir=/tmp/regrtest")
        left_out += _NOT_IN_GUESTS
    # Last: an --ignore that comes before a -m makes every other test match.
    ignored = [f"--ignore={pattern}" for pattern in left_out]
    command += [*options, *chosen, *ignored, test]
    return _observe(
        test, lambda log: runner.run(command, output=log, new_perf=upstream)
    )


def _observe(test: str, start: Callable[[BinaryIO], int]) -> Result:
    """Run one test file, and show its output only if something is wrong."""
    started = time.monotonic()
    with tempfile.TemporaryFile() as log:
        status = start(log)
        log.seek(0)
        output = log.read().decode(errors="replace")
    result = count(output, status)
    seconds = time.monotonic() - started
    verdict = "FAILED (a skip is a failure)" if result.failed else "ok"
    line = f"{test}: {verdict}, {result.passed} passed in {seconds:.0f} s"
    print(f"{output}\n{line}" if result.failed else line, flush=True)
    return result
