"""Stream records through `perf script`, which unwinds and names them."""

import fcntl
import os
import select
from contextlib import ExitStack, suppress

from .errors import Error
from .perf import Perf

MAX_DEPTH = 2000
# Every process must have this name, which perf prints before each sample.
# One byte is found much faster than the blank line after it.
SEPARATOR = b"\x1e"

_PIPE_SIZE = 1 << 18
_ARGUMENTS = [
    *("script", "--input", "-", "--fields", "comm,period,ip,sym,dso"),
    *("--no-inline", "--max-stack", str(MAX_DEPTH)),
]


class Script(ExitStack):
    """Both ends of one `perf script`, neither of which ever blocks."""

    def __init__(self, program: str) -> None:
        super().__init__()
        # How many bytes perf has yet to take.
        self.backlog = 0
        self._waiting: list[bytes] = []
        self._going = memoryview(b"")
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

    def send(self, record: bytes) -> None:
        self._waiting.append(record)
        self.backlog += len(record)

    def exchange(self, timeout: float | None) -> list[bytes]:
        """Send what fits; return the text of each sample that is back."""
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        if self.backlog:
            poller.register(self._input, select.POLLOUT)
        ready = dict(poller.poll(None if timeout is None else timeout * 1000))
        if self.backlog and self._input.fileno() in ready:
            self._write()
        if self._output.fileno() not in ready:
            return []
        text = self._output.read(_PIPE_SIZE)
        if not text:
            if not self._input.closed or self._perf.process.wait():
                raise self._failure()
            self.finished = True
            text = SEPARATOR
        return self._split(self._rest + text)

    def _write(self) -> None:
        if not self._going:
            self._going = memoryview(b"".join(self._waiting))
            self._waiting.clear()
        try:
            taken = self._input.write(self._going) or 0
        except BrokenPipeError:
            raise self._failure() from None
        self._going = self._going[taken:]
        self.backlog -= taken

    def _split(self, text: bytes) -> list[bytes]:
        samples = []
        start = 0
        while (end := text.find(SEPARATOR, start)) >= 0:
            samples.append(text[start:end].rstrip())
            start = end + 1
        self._rest = text[start:]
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
