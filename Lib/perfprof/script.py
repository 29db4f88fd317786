"""Stream records through `perf script`, which unwinds and names them."""

import fcntl
import os
import select
from contextlib import ExitStack, suppress

from .errors import Error
from .perf import Perf

MAX_DEPTH = 2000

_PIPE_SIZE = 1 << 19
_ARGUMENTS = [
    *("script", "--input", "-", "--fields", "period,ip,sym,dso"),
    *("--no-inline", "--max-stack", str(MAX_DEPTH)),
]


class Script(ExitStack):
    """Both ends of one `perf script`, neither of which ever blocks."""

    def __init__(self, program: str) -> None:
        super().__init__()
        self.outbox = bytearray()
        self.finished = False
        self._rest = b""
        with ExitStack() as stack, ExitStack() as their_ends:
            stdin, to_perf = os.pipe()
            from_perf, stdout = os.pipe()
            self._input = stack.enter_context(open(to_perf, "wb", 0))
            self._output = stack.enter_context(open(from_perf, "rb", 0))
            for theirs in (stdin, stdout):
                their_ends.callback(os.close, theirs)
                with suppress(OSError):
                    fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
            os.set_blocking(to_perf, False)
            self._perf = Perf(program, _ARGUMENTS, stdin, stdout)
            self.push(self._perf)
            self.push(stack.pop_all())
        self.callback(self._let_finish)

    @property
    def hungry(self) -> bool:
        return len(self.outbox) < _PIPE_SIZE

    @property
    def overfed(self) -> bool:
        return len(self.outbox) > 2 * _PIPE_SIZE

    def exchange(self, timeout: float | None) -> list[bytes]:
        """Send what fits; return the text of each sample that is back."""
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        if self.outbox:
            poller.register(self._input, select.POLLOUT)
        ready = dict(poller.poll(None if timeout is None else timeout * 1000))
        if self.outbox and self._input.fileno() in ready:
            try:
                del self.outbox[: self._input.write(self.outbox) or 0]
            except BrokenPipeError:
                raise self._failure() from None
        if self._output.fileno() not in ready:
            return []
        text = self._output.read(_PIPE_SIZE)
        if not text:
            if not self._input.closed or self._perf.process.wait():
                raise self._failure()
            self.finished = True
        *samples, self._rest = (self._rest + text).split(b"\n\n")
        return samples

    def end_input(self) -> None:
        self._input.close()

    def _failure(self) -> Error:
        self.end_input()
        return Error(f"`perf script` failed: {self._perf.complaint()}")

    def _let_finish(self) -> None:
        """A perf that is killed, even by SIGPIPE, leaves a file in /tmp."""
        self.end_input()
        while self._output.read(_PIPE_SIZE):
            pass
