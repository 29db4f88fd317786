"""The commands of `python -m perfprof`."""

import argparse
import os
import resource
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from . import arguments, doctor
from .attach import attach
from .errors import Error
from .launch import launch
from .output import Output
from .profile import Profile
from .recorder import Settings
from .report import load
from .tables import summary
from .text import printable


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    options = arguments.parser().parse_args(argv)
    try:
        if options.command == "doctor":
            return 0 if doctor.examine(options.perf) else 1
        names = options.output or [arguments.DEFAULT_OUTPUT]
        outputs = list(map(Output, names))
        if options.command == "record":
            status = _record(options, outputs)
        else:
            file = "/dev/stdin" if options.file == "-" else options.file
            profile = load(os.path.expanduser(file), options.perf)
            _present(profile, options, outputs, sys.stdout)
            status = 0
    except (Error, OSError) as error:
        lines = map(printable, str(error).split("\n"))
        _say(sys.stderr, "perfprof: " + "\n".join(lines))
        return 1
    except KeyboardInterrupt:
        status = -signal.SIGINT
    return _end_by_signal(-status) if status < 0 else status


def _record(options: argparse.Namespace, outputs: list[Output]) -> int:
    settings = Settings(
        options.perf, options.frequency, options.call_graph, options.stack_size
    )
    words = arguments.program(options)
    if options.pid and all(word.isdecimal() for word in words):
        # `-p $(pgrep gunicorn)` gives several.
        pids = [*options.pid, *map(int, words)]
        with attach(pids, options.duration, settings) as profile:
            if not profile.samples:
                raise Error(
                    "no samples were taken: the process was idle, and perf "
                    "samples only the time spent on a CPU"
                )
            _present(profile, options, outputs, sys.stdout)
        return 0
    if options.pid or not words:
        raise Error("name either a script, -m MODULE, -c CODE or -p PID")
    if options.duration:
        raise Error("-d goes with -p; a program is recorded until it ends")
    command = arguments.command(words)
    with launch(command, shlex.join(words), settings) as outcome:
        profile, status, stopped = outcome
        if profile.samples:
            failed = status != 0 and not stopped
            # Standard output is the program's.
            _present(profile, options, outputs, sys.stderr, failed)
        else:
            _say(sys.stderr, "perfprof: it ended before the first sample")
    return status


def _present(
    profile: Profile,
    options: argparse.Namespace,
    outputs: list[Output],
    stream: TextIO,
    failed: bool = False,
) -> None:
    _say(stream, summary(profile, options.view, options.top))
    problems = []
    for output in outputs:
        try:
            path = output.write(profile, options.view, failed)
        except Error as error:
            problems.append(str(error))
        else:
            _say(stream, f"Wrote {printable(str(path))}")
    if problems:
        raise Error("\n".join(problems))


def _say(stream: TextIO | None, text: str) -> None:
    """Print, but let no closed pipe or narrow encoding cost the profile."""
    if stream:
        with (
            suppress(OSError),
            open(stream.fileno(), "wb", closefd=False) as f,
        ):
            f.write(f"{text}\n".encode(stream.encoding, "backslashreplace"))


def _end_by_signal(number: int) -> int:
    """End as the program did, which a shell can tell from an exit status."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
