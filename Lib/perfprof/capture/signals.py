"""Passes signals on to a launched program, so that each arrives once.

The program is in perfprof's process group, and gets a signal to that group by
itself. A signal does not say how it was addressed. So a third member of the
group, which only waits, is asked whether it got the same one.
"""

import os
import signal
import time
from contextlib import suppress

STOPPING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
# Job control must still stop us, and faults must still end us.
_LEFT_ALONE = {
    *(signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN),
    *(signal.SIGTTOU, signal.SIGCONT, signal.SIGCHLD, signal.SIGSEGV),
    *(signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP),
}
_RELAYED = signal.valid_signals() - _LEFT_ALONE
# How long a sender may take to get round a group.
_GRACE = 0.05


def take_stop_signal() -> bool:
    """Take the blocked STOPPING signals; say if any asks us to stop.

    A hang-up under nohup does not. A script's `&` ignores SIGINT too, yet
    scripts send it to stop us.
    """
    nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    found = False
    while info := signal.sigtimedwait(STOPPING, 0):
        found |= not (nohup and info.si_signo == signal.SIGHUP)
    return found


class Relay:
    """Blocks the signals from now on. Make it before the program."""

    def __init__(self) -> None:
        self.was_asked_to_stop = False
        self.original_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _RELAYED)
        self._due: list[tuple[float, int]] = []
        questions, self._ask = os.pipe()
        self._hear, answers = os.pipe()
        self._witness = os.fork()
        if self._witness == 0:
            try:
                _bear_witness(questions, answers)
            finally:
                os._exit(0)
        os.close(questions)
        os.close(answers)

    def pass_on(self, pid: int) -> None:
        """Call this often."""
        while info := signal.sigtimedwait(_RELAYED, 0):
            if info.si_pid != os.getpid():
                self.was_asked_to_stop |= info.si_signo in STOPPING
                self._due.append((time.monotonic() + _GRACE, info.si_signo))
        while self._due and self._due[0][0] <= time.monotonic():
            _, number = self._due.pop(0)
            with suppress(ProcessLookupError):
                if (
                    not self._went_to_group(number)
                    or os.getpgid(pid) != os.getpgrp()
                ):
                    os.kill(pid, number)

    def _went_to_group(self, number: int) -> bool:
        try:
            os.write(self._ask, bytes([number]))
            went = os.read(self._hear, 1) == b"\1"
        except OSError:
            return False
        # The witness holds one of each ordinary signal, however many came.
        if went and number < signal.SIGRTMIN:
            self._due = [item for item in self._due if item[1] != number]
        return went

    def close(self) -> None:
        os.kill(self._witness, signal.SIGKILL)
        os.waitpid(self._witness, 0)
        os.close(self._ask)
        os.close(self._hear)
        while signal.sigtimedwait(_RELAYED, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, self.original_mask)


def _bear_witness(questions: int, answers: int) -> None:
    # It must keep nobody's pipe open, and ends when perfprof does.
    low, high = sorted([questions, answers])
    for first, last in (0, low), (low + 1, high), (high + 1, 1 << 16):
        os.closerange(first, last)
    while question := os.read(questions, 1):
        os.write(
            answers, b"\1" if signal.sigtimedwait([question[0]], 0) else b"\0"
        )
