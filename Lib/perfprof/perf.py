"""Start perf."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from typing import IO

from .errors import Error

INSTALL = (
    "install it with `apt install linux-perf` (Debian), `apt install "
    "linux-tools-generic linux-tools-$(uname -r)` (Ubuntu), `dnf install "
    "perf` or `apk add perf`, or name it with --perf"
)


def find(name: str) -> str:
    path = shutil.which(os.path.expanduser(name))
    if path is None:
        raise Error(f"cannot find the program {name!r}: {INSTALL}")
    return path


class Perf(ExitStack):
    """A running perf command, which ends when its input is closed."""

    def __init__(
        self,
        program: str,
        arguments: Sequence[str],
        stdin: int,
        stdout: int | IO[bytes],
    ) -> None:
        super().__init__()
        command = [find(program), *arguments]
        messages = os.fdopen(os.memfd_create("messages"), "r+b")
        self._messages = self.enter_context(messages)
        # The user's settings could change the output, or fill ~/.debug.
        settings = {"PERF_CONFIG": os.devnull, "DEBUGINFOD_URLS": ""}
        try:
            self.process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=stdout,
                stderr=self._messages,
                env=os.environ | settings,
                # Ctrl-C is for the profiled program.
                start_new_session=True,
            )
        except OSError as error:
            self.close()
            raise Error(f"cannot run {command[0]}: {error.strerror}") from None
        self.callback(self.process.wait)

    def complaint(self) -> str:
        """Wait for the end of a perf that has failed, and say why it did."""
        status = self.process.wait()
        self._messages.seek(0)
        text = self._messages.read().decode(errors="replace").strip()
        return text or f"it ended with status {status} and no message"
