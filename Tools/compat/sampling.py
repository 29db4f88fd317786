"""Record a program with perf, and read its stacks."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..bench import leftovers
from ..bench.perf import record_command
from ..build.host import BuildError, Command, run

HERTZ = 999
TIME_LIMIT = 90
FRAME = re.compile(r"^\s+[0-9a-f]+ (.*) \((.*)\)$", re.MULTILINE)


@dataclass(frozen=True)
class Sample:
    symbols: list[str]  # innermost first
    leaf_file: str  # the binary that was running

    @property
    def python(self) -> list[str]:
        return [name for name in self.symbols if name.startswith("py::")]


def read(data: Path) -> list[Sample]:
    text = run(["perf", "script", "--no-inline", "-Fip,sym,dso", "-i", data])
    return [
        Sample([symbol for symbol, _ in frames], frames[0][1])
        for frames in map(FRAME.findall, text.split("\n\n"))
        if frames
    ]


def remove_files(pid: int) -> None:
    leftovers.remove(pid)
    for image in Path("/tmp").glob(f"jitted-{pid}-*.so"):
        image.unlink()


@contextmanager
def started(
    command: Command,
    folder: Path,
    environment: Mapping[str, str],
    pass_fds: tuple[int, ...] = (),
) -> Iterator[subprocess.Popen[str]]:
    """Run a program; afterwards stop it and whatever it has started."""
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        pass_fds=pass_fds,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            remove_files(process.pid)


def record(
    command: Command,
    folder: Path,
    environment: Mapping[str, str],
    *,
    dwarf: bool = False,
    jitdump: bool = False,
) -> tuple[str, list[Sample]]:
    """Return a program's output and its samples."""
    data, pid_file = folder / "perf.data", folder / "pid"
    perf = record_command(data, HERTZ)
    if dwarf:
        perf += ["--call-graph", "dwarf,32768"]
    # The pid names the files to remove, even if the program crashes.
    perf += ["--", "sh", "-c", 'echo $$ >pid && exec "$@"', "sh"]
    try:
        with started([*perf, *command], folder, environment) as process:
            output, errors = process.communicate(timeout=TIME_LIMIT)
        if process.returncode:
            raise BuildError(f"status {process.returncode}:\n{errors}")
        if jitdump:
            raw, data = data, folder / "injected.data"
            inject: Command = ["inject", "--jit", "-i", raw, "-o", data]
            run(["perf", "--buildid-dir", folder / "build-ids", *inject])
        return output, read(data)
    finally:
        if pid_file.exists():
            remove_files(int(pid_file.read_text()))
