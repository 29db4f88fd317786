"""Runs a command of `python -m perfprof`."""

import importlib
import os
import resource
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from ..model.errors import Error
from ..model.labels import printable
from . import arguments
from .console import say


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status."""
    options = arguments.parser().parse_args(argv)
    try:
        command = importlib.import_module(f".{options.command}", __package__)
        status: int = command.run(options)
    except (Error, OSError) as error:
        lines = map(printable, str(error).split("\n"))
        say(sys.stderr, "perfprof: " + "\n".join(lines))
        return 1
    except KeyboardInterrupt:
        status = -signal.SIGINT
    return _end_by_signal(-status) if status < 0 else status


def _end_by_signal(number: int) -> int:
    """End as the program did, which a shell can tell from an exit status."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
    return 128 + number
