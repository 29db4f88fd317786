"""Runs a program, to be recorded with all its children."""

import errno
import os
import signal
import time
from collections.abc import Mapping, Sequence
from typing import NoReturn

from ..host import procfs
from .attach import use_all_descriptors
from .recorder import Recorder
from .settings import Settings
from .signals import Relay

# How long to give helper processes that end just after their parent.
_LINGER = 0.5


class Launch:
    """A program and its recorder. Until close(), signals go to the program."""

    def __init__(
        self,
        command: Sequence[str],
        settings: Settings,
        streams: Mapping[int, int] | None = None,
    ) -> None:
        """`streams` replaces standard descriptors of the program."""
        # As in subprocess: negative for the number of a fatal signal.
        self.status: int | None = None
        self._relay = Relay()
        gate, self._opener = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            os.close(self._opener)
            self._run(gate, command, settings, streams or {})
        os.close(gate)
        try:
            use_all_descriptors()
            self.recorder = Recorder(settings)
            self.recorder.removes_files = True
            self.recorder.attach_at_exec(self.pid)
        except BaseException:
            self._end_program()
            raise

    def _run(
        self,
        gate: int,
        command: Sequence[str],
        settings: Settings,
        streams: Mapping[int, int],
    ) -> NoReturn:
        status = 127
        try:
            if os.read(gate, 1):
                # A stock Python ignores these, so it runs as it always does.
                os.environ["PYTHON_PERF_LINES"] = (
                    "1" if settings.lines else "first"
                )
                os.environ["PYTHON_PERF_TASKS"] = (
                    "1" if settings.tasks else "0"
                )
                for number, replacement in streams.items():
                    os.dup2(replacement, number)
                # Python ignored these for itself when it started.
                for ignored in signal.SIGPIPE, signal.SIGXFSZ:
                    signal.signal(ignored, signal.SIG_DFL)
                signal.pthread_sigmask(
                    signal.SIG_SETMASK, self._relay.original_mask
                )
                _exec_as_a_shell_would(command)
        except OSError as error:
            message = f"perfprof: cannot run {command[0]}: {error.strerror}\n"
            os.write(2, os.fsencode(message))
            status = 127 if error.errno == errno.ENOENT else 126
        finally:
            os._exit(status)

    def release(self) -> None:
        os.write(self._opener, b"\0")

    @property
    def was_stopped(self) -> bool:
        """Whether somebody asked it to stop, as with Ctrl-C."""
        interrupted = self.status in (-signal.SIGINT, -signal.SIGTERM)
        return self._relay.was_asked_to_stop or interrupted

    def is_running(self) -> bool:
        """Call this often: it passes signals on."""
        if self.status is None and self._has_ended():
            self.recorder.before_reaping(self.pid)
            self._reap()
        return self.status is None

    def _has_ended(self) -> bool:
        self._relay.pass_on(self.pid)
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.pid, flags) is not None

    def _reap(self) -> None:
        self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def note_survivors(self) -> None:
        """Once the program has ended, say which of its children have not."""
        processes = self.recorder.processes.live
        deadline = time.monotonic() + _LINGER
        while processes and time.monotonic() < deadline:
            self.recorder.step(time.monotonic_ns())
        if names := [
            f"{process.command} (process {pid})"
            for pid, process in processes.items()
            if procfs.is_alive(pid)
        ]:
            self.recorder.notes.append(
                "Still running when the program ended, and recorded only "
                f"until then: {', '.join(names)}."
            )

    def close(self) -> None:
        """Wait for the program."""
        self.recorder.close()
        self._end_program()

    def _end_program(self) -> None:
        os.close(self._opener)
        if self.status is None:
            while not self._has_ended():
                time.sleep(0.02)
            self._reap()
        self._relay.close()


def _exec_as_a_shell_would(command: Sequence[str]) -> None:
    try:
        os.execv(command[0], list(command))
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        os.execv("/bin/sh", ["sh", *command])
