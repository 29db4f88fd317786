"""Record live processes, unwinding the samples while more are taken."""

import os
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

from . import events, procfs
from .analysis import Analysis
from .decode import Decoder
from .errors import Error
from .order import Sorter
from .profile import Profile
from .progress import Progress
from .recorder import Recorder, Settings
from .whereabouts import Whereabouts, names_code

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
_TICK = 0.02
# How long to give helper processes that end just after their parent.
_LINGER = 1.0


class Session(ExitStack):
    """perf's stream is read twice.

    The first reading keeps up with perf, to see each process while it is
    alive. The second goes at the pace at which samples are unwound.
    While a session is open, the signals that ask us to stop are held back
    for stop_signal(), so that none can cut a clean-up short.
    """

    def __init__(self, settings: Settings, pids: Sequence[int]) -> None:
        super().__init__()
        self.samples = 0
        # Processes that have been sampled since they ran a new program.
        self.newcomers: set[int] = set()
        self._execs: set[int] = set()
        self._began = time.time()
        self._scout, self._decoder = Decoder(), Decoder()
        self._sorter = Sorter()
        self._scouted = self._analysed = 0
        self._complaint: str | None = None
        with ExitStack() as stack:
            self.whereabouts = stack.enter_context(Whereabouts())
            for pid in pids:
                self.whereabouts.watch(pid)
            self._recorder = stack.enter_context(Recorder(settings, pids))
            self._analysis = stack.enter_context(
                Analysis(settings.perf, self.whereabouts)
            )
            self._analysis.add(self._sorter.sort(_overlooked_mappings(pids)))
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
            self.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            self.callback(self._ignore_stop_signals)
            self.push(stack.pop_all())

    @property
    def recording(self) -> bool:
        return self._recorder.running

    def begin(self) -> None:
        """Leave the samples so far out of the profile."""
        self._scout_ahead()
        self._analysis.skip, self.samples = self.samples, 0

    def begin_at_exec(self) -> None:
        self._analysis.skip_until_exec = True

    def step(self) -> None:
        """Do what there is to do, or wait a moment."""
        self._scout_ahead()
        while self._analysis.hungry and self._analysed < self._scouted:
            piece = self._recorder.read(self._analysed, self._scouted)
            self._analysis.add(self._sorter.sort(self._decoder.decode(piece)))
            self._recorder.discard(self._analysed, self._analysed + len(piece))
            self._analysed += len(piece)
        self._analysis.work(_TICK)

    def stop_signal(self) -> signal.struct_siginfo | None:
        """Take a pending signal, unless it is a hang-up under nohup.

        A script's `&` ignores SIGINT too, yet scripts send it to stop us.
        """
        nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        while info := signal.sigtimedwait(_STOP_SIGNALS, 0):
            if not (nohup and info.si_signo == signal.SIGHUP):
                break
        return info

    def stop(self) -> None:
        self._complaint = self._recorder.stop()
        self._scout_ahead()

    def finish(self, title: str) -> Profile:
        """Unwind what is left after stop(). Ctrl-C makes do without."""
        notes = []
        if self._complaint:
            notes.append(f"perf stopped early: {self._complaint}")
        # Sooner than this, it is only the Ctrl-C that ended the recording.
        patience = time.monotonic() + 1
        with Progress() as progress:
            while self._analysed < self._scouted:
                share = self._analysed / self._scouted
                progress.show(f"Unwinding stacks: {share:.0%}")
                if self.stop_signal() and time.monotonic() > patience:
                    notes.append(
                        f"Interrupted: only the first {share:.0%} of the "
                        "recording is shown."
                    )
                    break
                self.step()
            self._analysis.add(self._sorter.rest())
            profile = self._analysis.finish(title)
        if self._complaint and not profile.samples:
            raise Error(notes[0])
        profile.notes += notes
        return profile

    def remove_files(self, pids: Sequence[int], linger: bool) -> None:
        """Delete the maps and dumps of those of `pids` that have ended."""
        self._scout_ahead()
        deadline = time.monotonic() + (_LINGER if linger else 0)
        for pid in pids:
            files = list(filter(self._is_new, self.whereabouts.files(pid)))
            while files and procfs.is_alive(pid):
                if time.monotonic() > deadline:
                    files = []
                else:
                    time.sleep(_TICK)
            for path in files:
                with suppress(OSError):
                    os.unlink(path)

    def _is_new(self, path: str) -> bool:
        try:
            # File times come from a coarser clock.
            return os.lstat(path).st_mtime >= self._began - 1
        except OSError:
            return False

    def _scout_ahead(self) -> None:
        end = self._recorder.size
        sampled = set()
        while self._scouted < end:
            piece = self._recorder.read(self._scouted, end)
            self._scouted += len(piece)
            for event in self._scout.decode(piece):
                match event:
                    case events.Sample():
                        self.samples += 1
                        sampled.add(event.pid)
                    case events.Fork() if event.pid != event.parent:
                        self.whereabouts.watch(event.pid, event.parent)
                    case events.Command(is_exec=True):
                        self.whereabouts.watch(event.pid)
                        self._execs.add(event.pid)
                    case events.Mapping() if names_code(event):
                        self.whereabouts.watch(event.pid)
                        self.whereabouts.follow(event)
        self.newcomers |= self._execs & sampled
        self._execs -= sampled

    def _ignore_stop_signals(self) -> None:
        while self.stop_signal():
            pass


def _overlooked_mappings(pids: Sequence[int]) -> Iterator[events.Mapping]:
    """perf skips each line of /proc/PID/maps that is not plain ASCII."""
    for pid in pids:
        with suppress(OSError):
            yield from (
                m for m in procfs.mappings(pid) if not m.path.isascii()
            )
