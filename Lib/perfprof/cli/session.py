"""What `record` and `top` share: a launched or an attached recording."""

import argparse
import os
import signal
import sys
import time
from collections.abc import Mapping

from ..capture import signals
from ..capture.attach import attach
from ..capture.launch import Launch
from ..capture.recorder import NEVER
from ..capture.settings import Settings, checked
from ..model.errors import Error
from ..model.profile import SECOND, Profile


def _program(options: argparse.Namespace) -> list[str]:
    """Return the words that name the program to run, as they were typed."""
    words: list[str] = options.script
    for option, rest in (("-m", options.module), ("-c", options.code)):
        if rest == []:
            raise Error(f"{option} needs an argument")
        if rest:
            return [option, *rest, *words]
    return words[1:] if words[:1] == ["--"] else words


def _command(words: list[str], options: argparse.Namespace) -> list[str]:
    """A command runs as in a shell. A Python script runs on this Python."""
    import shutil
    import subprocess

    first, *rest = words
    is_script = first.startswith("-") or first.endswith(
        (".py", ".pyc", ".pyz")
    )
    if not (is_script and (first.startswith("-") or os.path.exists(first))):
        if program := shutil.which(first):
            return [program, *rest]
        if not os.path.exists(first):
            hint = (
                f"; for a module, use -m {first}"
                if first.isidentifier()
                else ""
            )
            raise Error(f"cannot find the script or command {first}{hint}")
    # Options such as -O and -W apply to the program, as with cProfile.
    flags: list[str] = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    if options.unbuffered or getattr(sys.__stdout__, "write_through", False):
        flags.append("-u")
    if sys.flags.ignore_environment:
        flags.append("-Xperf_lines" if options.lines else "-Xperf_lines=first")
        flags.append(f"-Xperf_tasks={options.tasks:d}")
    return [sys.executable, *flags, *words]


class Session:
    def __init__(
        self,
        options: argparse.Namespace,
        streams: Mapping[int, int] | None = None,
    ) -> None:
        settings = checked(
            Settings(*(getattr(options, name) for name in Settings._fields))
        )
        words = _program(options)
        self.launch: Launch | None = None
        if options.pid and all(word.isdecimal() for word in words):
            # No signal may cut short the restoring of the processes.
            signal.pthread_sigmask(signal.SIG_BLOCK, signals.STOPPING)
            # `-p $(pgrep gunicorn)` gives several.
            self.recorder, self.title = attach(
                [*options.pid, *map(int, words)], settings
            )
        elif options.pid or not words:
            raise Error(
                "name either a script, a command, -m MODULE, -c CODE or -p PID"
            )
        else:
            import shlex

            self.launch = Launch(_command(words, options), settings, streams)
            self.recorder, self.title = self.launch.recorder, shlex.join(words)
        self.start = time.monotonic_ns()
        duration = options.duration
        self.end = (
            min(self.start + round(duration * SECOND), NEVER)
            if duration
            else NEVER
        )
        self.recorder.begin(self.start, self.end)
        if self.launch:
            self.launch.release()

    def advance(self, until: int = NEVER) -> bool:
        """Record for a moment. Return False if the recording is over."""
        self.recorder.step(min(until, self.end))
        if self.launch:
            goes_on = self.launch.is_running()
        else:
            goes_on = (
                bool(self.recorder.processes.live)
                and not signals.take_stop_signal()
            )
        if not goes_on:
            self.end = min(self.end, time.monotonic_ns())
        return goes_on and self.recorder.collector.time < self.end

    def finish(self) -> Profile:
        self.end = min(self.end, time.monotonic_ns())
        if self.launch and self.launch.status is not None:
            self.recorder.set_end(self.end)
            self.launch.note_survivors()
        return self.recorder.finish(self.title, self.end)

    def close(self) -> int:
        """Wait for a launched program, and return the exit status."""
        if self.launch is None:
            self.recorder.close()
            return 0
        self.launch.close()
        return self.launch.status or 0
