"""Check that this machine can profile, and say how to mend what cannot."""

import enum
import importlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import page, perf, permissions, procfs
from .errors import Error
from .framepointers import lacks_frame_pointers
from .launch import launch
from .recorder import Settings
from .text import printable

_OLDEST_TESTED = (6, 1)
_ENOUGH_SPACE = 200 << 20
_TRIAL = """
import time
def trial():
    while time.process_time() < 0.3:
        sum(range(1000))
trial()
"""


class Verdict(enum.Enum):
    OK = "ok"
    # Recording works, but some use of it does not.
    LIMIT = "limit"
    PROBLEM = "PROBLEM"


_Finding = tuple[Verdict, str]


def examine(program: str) -> bool:
    """Print the result of each check; say whether recording works."""
    healthy = True
    for subject, findings in (
        ("python", _check_python()),
        ("perf", _check_perf(program)),
        ("sampling", _check_sampling()),
        ("attaching", _check_attaching()),
        ("/tmp", _check_tmp()),
        ("libraries", _check_libraries()),
    ):
        for verdict, text in findings:
            _print(subject, verdict, text)
            healthy = healthy and verdict is not Verdict.PROBLEM
    verdict, text = _trial(program, healthy)
    _print("trial", verdict, text)
    return healthy and verdict is Verdict.OK


def _print(subject: str, verdict: Verdict, text: str) -> None:
    """Put a remedy on its own line, unbroken, so that it can be copied."""
    head = f"{verdict.value:8}{subject:11}"
    lines = map(printable, re.split(r"\n| (?=Remedy: )", text))
    body = textwrap.indent("\n".join(lines), " " * len(head))
    print(head + body.lstrip(), flush=True)


def _check_python() -> Iterator[_Finding]:
    if sysconfig.get_config_var("PY_HAVE_PERF_TRAMPOLINE"):
        yield Verdict.OK, f"{sys.version.split()[0]} can name Python frames"
    else:
        yield (
            Verdict.PROBLEM,
            "this build has no perf support. Remedy: use a build for Linux "
            "on x86_64 or aarch64.",
        )
    try:
        page.vendored()
    except Error as error:
        yield Verdict.LIMIT, str(error)


def _check_perf(program: str) -> Iterator[_Finding]:
    try:
        path = perf.find(program)
        answer = subprocess.run(
            [path, "version", "--build-options"],
            capture_output=True,
            errors="replace",
            check=False,
        ).stdout
    except (Error, OSError):
        yield Verdict.PROBLEM, f"cannot run {program}. Remedy: {perf.INSTALL}."
        return
    version = re.search(r"perf version (\d+)\.(\d+)\S*", answer)
    if not version:
        yield Verdict.PROBLEM, f"{path} does not work. Remedy: {perf.INSTALL}."
        return
    yield Verdict.OK, f"{version[0]} at {path}"
    if tuple(map(int, version.groups())) < _OLDEST_TESTED:
        yield (
            Verdict.LIMIT,
            "this version is untested. Remedy: if the trial fails, install "
            "perf {}.{} or later; it need not match the kernel.".format(
                *_OLDEST_TESTED
            ),
        )
    if not re.search(r"(libunwind|dwarf-unwind): \[ on", answer):
        yield (
            Verdict.PROBLEM,
            "it cannot unwind by DWARF. Remedy: install a perf built with "
            "libunwind or libdw, or record with --call-graph fp.",
        )


def _check_sampling() -> Iterator[_Finding]:
    if number := permissions.try_sampling(kernel=False):
        yield Verdict.PROBLEM, permissions.explain_sampling(number, False)
        return
    paranoid = procfs.setting("perf_event_paranoid")
    yield Verdict.OK, f"allowed (kernel.perf_event_paranoid is {paranoid})"
    if number := permissions.try_sampling(kernel=True):
        reason = permissions.explain_sampling(number, True)
        yield Verdict.LIMIT, f"no kernel frames: {reason}"
    if not _sees_kernel_addresses():
        yield (
            Verdict.LIMIT,
            "kernel frames would have no names, as /proc/kallsyms hides "
            "addresses. Remedy: on the host, run `sudo sysctl "
            "kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`; or run as "
            "root, in a container with the SYSLOG capability.",
        )


def _sees_kernel_addresses() -> bool:
    with suppress(OSError), open("/proc/kallsyms", "rb") as symbols:
        for line in symbols:
            address, kind, *_ = line.split()
            if kind in b"tT":
                return bool(int(address, 16))
    return False


def _check_attaching() -> Iterator[_Finding]:
    if limit := permissions.ptrace_limit():
        yield Verdict.LIMIT, f"-p cannot switch profiling on: {limit}"
    elif procfs.has_capability(permissions.CAP_SYS_PTRACE):
        yield Verdict.OK, "allowed, to any process"
    else:
        yield Verdict.OK, "allowed, to processes of this user"


def _check_tmp() -> Iterator[_Finding]:
    try:
        tempfile.TemporaryFile(dir="/tmp").close()
    except OSError as error:
        yield (
            Verdict.PROBLEM,
            f"cannot write there ({error.strerror}), and Python's names go "
            "there. Remedy: mount one (Docker: --tmpfs /tmp; Kubernetes: an "
            "emptyDir volume), or run `sudo chmod 1777 /tmp`.",
        )
        return
    free = shutil.disk_usage("/tmp").free
    if free < _ENOUGH_SPACE:
        yield (
            Verdict.LIMIT,
            f"only {free >> 20} MiB are free. Remedy: make room, or set "
            "TMPDIR to a larger directory for the samples.",
        )
    else:
        yield Verdict.OK, f"writable, {free >> 20:,} MiB free"
    if os.statvfs("/tmp").f_flag & os.ST_NOEXEC:
        yield (
            Verdict.LIMIT,
            "mounted noexec, which -X perf_jit cannot use; perfprof can. "
            "Remedy: `sudo mount -o remount,exec /tmp` (Docker: --tmpfs "
            "/tmp:exec).",
        )


def _binaries() -> dict[Path, str]:
    """List extension modules and common libraries, each with its package."""
    for name in ("zlib", "_ssl", "_bz2", "_lzma", "_sqlite3"):
        with suppress(ImportError):
            importlib.import_module(name)
    found = {
        Path(code.path): os.path.basename(code.path)
        for code in procfs.mappings(os.getpid())
        if code.executable
    }
    for place in sorted(map(Path, sys.path), key=lambda p: len(p.parts)):
        for path in place.rglob("*.so*"):
            found[path] = path.relative_to(place).parts[0]
    return found


def _check_libraries() -> Iterator[_Finding]:
    binaries = _binaries()
    lacking = {
        binaries[p].partition(".")[0]
        for p in binaries
        if lacks_frame_pointers(p)
    }
    if lacking:
        yield (
            Verdict.LIMIT,
            f"no frame pointers in {', '.join(sorted(lacking))}; with "
            "--call-graph fp, samples in them lose their callers. Remedy: "
            "keep the default, DWARF mode; or build from source (`pip "
            "install --no-binary NAME NAME`) with -fno-omit-frame-pointer.",
        )
    else:
        yield Verdict.OK, f"all {len(binaries)} keep frame pointers"


def _trial(program: str, healthy: bool) -> _Finding:
    command = [sys.executable, "-I", "-B", "-X", "perf", "-c", _TRIAL]
    try:
        with launch(command, "trial", Settings(perf=program)) as outcome:
            profile = outcome.profile
    except Error as error:
        reason = str(error) if healthy else "it failed; see the problem above"
        return Verdict.PROBLEM, reason
    named = sum(
        count
        for stack, count in profile.stacks.items()
        if any(frame.name == "trial" for frame in stack)
    )
    text = f"{named} of {profile.samples} samples show the trial's function"
    if named:
        return Verdict.OK, text
    return Verdict.PROBLEM, "\n".join([text, *profile.notes])
