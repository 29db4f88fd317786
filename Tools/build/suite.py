"""make compare-suite: CPython's whole suite, against the base.

Profiling is on, with lines and parent tasks. The base runs only the test files
that fail on the fork: the others cannot hold a failure that it lacks.
"""

import fnmatch
import os
import re

from . import host, packages, testing
from .builder import Build
from .files import ROOT, build_root

_EXPECTED = "Misc/expected-suite-failures.txt"
_TIMEOUT_SECONDS = 1200
_SWITCHES = "PYTHONPERFSUPPORT", "PYTHON_PERF_LINES", "PYTHON_PERF_TASKS"
# Containers often set these, and some of CPython's tests then fail.
_UNSET = dict.fromkeys(("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"), "")

# Test files, each with the ids of its failed tests.
Failures = dict[str, set[str]]


def parse_failures(output: str) -> Failures:
    """Read the log of python -m test -j N -W."""
    failures: Failures = {}
    progress = r"(?m)^\d+:\d\d:\d\d .*?\[ *\d+/\d+(?:/\d+)?\] (\S+) (.*)"
    parts = re.split(progress, output)[1:]
    for file, verdict, details in zip(*[iter(parts)] * 3, strict=True):
        if not verdict.startswith(("passed", "skipped", "ran no", "run no")):
            tests = re.findall(r"(?m)^(?:FAIL|ERROR): \S+ \((\S+)\)", details)
            # A crash, a timeout or a changed environment names no test.
            failures[file] = set(tests) or {file}
    return failures


def compare(build: Build, tests: list[str]) -> int:
    packages.install("iproute2", "util-linux")
    base = build.unpatched()
    build.make()
    base.make()
    selection = tests or ["--exclude", *testing.PERF_TESTS]
    ours = _run(build, selection, "suite")
    theirs = _run(base, sorted(ours), "suite") if ours else {}
    suspects = [f for f in ours if ours[f] - theirs.get(f, set())]
    again = _run(build, suspects, "suite-again") if suspects else {}

    expected = _expected_patterns()
    new = 0
    for file, failed in sorted(ours.items()):
        for test in sorted(failed):
            if test in theirs.get(file, ()):
                verdict = "fails on the base too"
            elif any(fnmatch.fnmatch(test, p) for p in expected):
                verdict = f"listed in {_EXPECTED}"
            elif test not in again.get(file, ()):
                verdict = "passed when run again"
            else:
                verdict = "NEW FAILURE"
                new += 1
            print(f"{test}: {verdict}")
    print(f"{new} failures that the unpatched base lacks")
    return 1 if new else 0


def _expected_patterns() -> list[str]:
    lines = (ROOT / _EXPECTED).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def _run(build: Build, selection: list[str], step: str) -> Failures:
    log = build.log(step)
    host.say(f"Testing {build}; the log is {os.path.relpath(log)}")
    command = [*_isolation(), str(build.python), "-m", "test", "-W"]
    command += [f"-j{host.jobs()}", f"--timeout={_TIMEOUT_SECONDS}"]
    # These reach past loopback, to the hypervisor, and can hang there.
    command.append("--ignore=*VSOCK*")
    profiling = dict.fromkeys(_SWITCHES, "1" if build.patched else "")
    with log.open("wb") as output:
        host.call(
            [*command, *selection],
            env=build.traits.environment | profiling | _UNSET,
            output=output,
        )
    text = log.read_text(errors="replace")
    totals = re.findall(r"(?m)^Total (?:duration|tests): .*", text)
    if not totals:
        raise host.BuildError(f"the suite did not finish. See {log}.")
    host.say("; ".join(totals[-2:]))
    return parse_failures(text)


def _isolation() -> list[str]:
    """A command prefix that leaves only loopback, and a /tmp of its own."""
    setup = "PATH=$PATH:/usr/sbin:/sbin ip link set lo up"
    # Thousands of processes each leave a perf map behind.
    if not build_root().is_relative_to("/tmp"):
        setup += " && mount -t tmpfs tmpfs /tmp"
    return host.namespace_prefix(setup)
