"""`doctor`: check that this machine can profile, and say how to mend it."""

import argparse
import enum
import importlib
import os
import re
import shutil
import sys
import tempfile
import textwrap
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..capture.events import try_sampling
from ..capture.launch import Launch
from ..capture.settings import Settings
from ..export import page
from ..host import permissions, procfs
from ..host.native import native
from ..model.errors import Error
from ..model.labels import printable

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


def run(options: argparse.Namespace) -> int:
    healthy = True
    for subject, findings in (
        ("python", _check_python()),
        ("sampling", _check_sampling()),
        ("attaching", _check_attaching()),
        ("/tmp", _check_tmp()),
        ("libraries", _check_libraries()),
    ):
        for verdict, text in findings:
            _print(subject, verdict, text)
            healthy = healthy and verdict is not Verdict.PROBLEM
    verdict, text = _trial(healthy)
    _print("trial", verdict, text)
    return 0 if healthy and verdict is Verdict.OK else 1


def _print(subject: str, verdict: Verdict, text: str) -> None:
    """Put a remedy on its own line, unbroken, so that it can be copied."""
    head = f"{verdict.value:8}{subject:11}"
    lines = map(printable, re.split(r"\n| (?=Remedy: )", text))
    body = textwrap.indent("\n".join(lines), " " * len(head))
    print(head + body.lstrip(), flush=True)


def _check_python() -> Iterator[_Finding]:
    yield (
        Verdict.OK,
        f"{sys.version.split()[0]} can name Python frames, and has libdw",
    )
    try:
        page.vendored()
    except Error as error:
        yield Verdict.LIMIT, str(error)


def _check_sampling() -> Iterator[_Finding]:
    if number := try_sampling(kernel=False):
        yield Verdict.PROBLEM, permissions.explain_sampling(number, False)
        return
    paranoid = procfs.setting("perf_event_paranoid")
    yield Verdict.OK, f"allowed (kernel.perf_event_paranoid is {paranoid})"
    if number := try_sampling(kernel=True):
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
        yield (
            Verdict.LIMIT,
            f"-p cannot switch profiling on or see waits: {limit}",
        )
    elif procfs.has_capability(permissions.CAP_SYS_PTRACE):
        yield Verdict.OK, "allowed, to any process"
    else:
        yield Verdict.OK, "allowed, to processes of this user"


def _check_tmp() -> Iterator[_Finding]:
    try:
        tempfile.TemporaryFile(dir="/tmp").close()
    except OSError as error:
        yield (
            Verdict.LIMIT,
            f"cannot write there ({error.strerror}), so profilers other than "
            "perfprof see no Python names. Remedy: mount one (Docker: "
            "--tmpfs /tmp; Kubernetes: an emptyDir volume), or run "
            "`sudo chmod 1777 /tmp`.",
        )
        return
    free = shutil.disk_usage("/tmp").free
    if free < _ENOUGH_SPACE:
        yield (
            Verdict.LIMIT,
            f"only {free >> 20} MiB are free, of which names leave a "
            "quarter to others. Remedy: make room.",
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
        if code.is_executable
    }
    for place in sorted(map(Path, sys.path), key=lambda p: len(p.parts)):
        for path in place.rglob("*.so*"):
            found[path] = path.relative_to(place).parts[0]
    return found


def _lacks_frame_pointers(path: Path) -> bool:
    with suppress(OSError, ValueError), path.open("rb") as file:
        return native.Binary(file.fileno()).lacks_frame_pointers()
    return False


def _check_libraries() -> Iterator[_Finding]:
    binaries = _binaries()
    lacking = {
        binaries[p].partition(".")[0]
        for p in binaries
        if _lacks_frame_pointers(p)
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


def _trial(healthy: bool) -> _Finding:
    try:
        launch = Launch([sys.executable, "-B", "-c", _TRIAL], Settings())
        launch.recorder.begin(time.monotonic_ns())
        launch.release()
        while launch.is_running():
            launch.recorder.step()
        profile = launch.recorder.finish("trial", time.monotonic_ns())
        launch.close()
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
