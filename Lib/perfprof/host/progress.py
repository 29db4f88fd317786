"""One line of progress, on a terminal only."""

import sys
import time
from contextlib import ExitStack

_DELAY, _INTERVAL = 0.5, 0.1


class Progress(ExitStack):
    """Stays silent for a quick step, and wipes its line when it ends."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = sys.stderr is not None and sys.stderr.isatty()
        self._due = time.monotonic() + _DELAY
        self._shown = False

    def show(self, text: str) -> None:
        if self._enabled and time.monotonic() >= self._due:
            self._due = time.monotonic() + _INTERVAL
            if not self._shown:
                self._shown = True
                self.callback(self._write, "")
            self._write(text)

    def _write(self, text: str) -> None:
        try:
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
        except OSError:  # the terminal has gone; the profile must not
            self._enabled = False
