"""Run a program and profile it with all its children."""

import os
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, NoReturn

from .errors import Error
from .profile import Profile
from .recorder import Settings
from .session import Session

_SI_KERNEL = 0x80
# A signal sent to our whole process group has reached the program too.
_GRACE = 0.3


class Outcome(NamedTuple):
    profile: Profile
    # As in subprocess: negative for the number of a fatal signal.
    status: int
    # Whether somebody asked it to stop, as with Ctrl-C.
    stopped: bool


class _Program(ExitStack):
    """A child process that waits for release() before it runs anything."""

    def __init__(self, command: Sequence[str]) -> None:
        super().__init__()
        self.status: int | None = None
        gate, opener = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            os.close(opener)
            self._run(gate, command)
        os.close(gate)
        self.callback(self.poll, 0)
        self._opener = self.enter_context(os.fdopen(opener, "wb", 0))

    @staticmethod
    def _run(gate: int, command: Sequence[str]) -> NoReturn:
        try:
            if os.read(gate, 1):
                environment = os.environ | {"PYTHONPERFSUPPORT": "1"}
                os.execve(command[0], list(command), environment)
        except OSError as error:
            message = f"perfprof: cannot run {command[0]}: {error.strerror}\n"
            os.write(2, os.fsencode(message))
        finally:
            os._exit(127)

    def release(self) -> None:
        self._opener.write(b"\0")

    def poll(self, options: int = os.WNOHANG) -> int | None:
        if self.status is None:
            pid, status = os.waitpid(self.pid, options)
            if pid:
                self.status = os.waitstatus_to_exitcode(status)
        return self.status


@contextmanager
def launch(
    command: Sequence[str], title: str, settings: Settings
) -> Iterator[Outcome]:
    """Profile a command. Until the block ends, no signal can stop us."""
    with (
        _Program(command) as program,
        Session(settings, [program.pid]) as session,
    ):
        try:
            session.begin_at_exec()
            program.release()
            status, stopped = _supervise(program, session)
            session.stop()
            yield Outcome(session.finish(title), status, stopped)
        finally:
            session.remove_files(session.whereabouts.pids, linger=True)


def _supervise(program: _Program, session: Session) -> tuple[int, bool]:
    """Wait for the program, passing on the signals that it did not get."""
    stopped = False
    failure = None
    due: list[tuple[float, int]] = []
    while (status := program.poll()) is None:
        if failure:
            time.sleep(_GRACE)
        else:
            try:
                session.step()
            except Error as error:
                # That is no reason to end the program, or to stop waiting.
                failure = error
                session.stop()
        if info := session.stop_signal():
            stopped = True
            if info.si_code != _SI_KERNEL or info.si_signo == signal.SIGHUP:
                due.append((time.monotonic() + _GRACE, info.si_signo))
        if due and due[0][0] < time.monotonic():
            os.kill(program.pid, due.pop(0)[1])
    if failure:
        raise failure
    return status, stopped or status in (-signal.SIGINT, -signal.SIGTERM)
