"""`top`: a live table of functions and lines."""

import argparse
import collections
import curses
import os
import shutil
import signal
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from ..model.errors import Error
from ..model.labels import Labels, printable
from ..model.profile import SECOND, Profile, State
from ..model.ranking import Ranking
from .session import Session

_REFRESH = SECOND // 2
_WINDOW = 20  # refreshes
_KEYS = "s self   t total   c CPU time   w wall time   r reset   q quit"
_TABLES = ("Python function", "Python line")


class _Slice(NamedTuple):
    """What one refresh adds. Each table has own and total time, by label."""

    duration: int
    weight: int
    tables: list[tuple[Counter[str], Counter[str]]]


def _slice_of(profile: Profile) -> _Slice:
    labels = Labels(profile.frames)
    ranking = Ranking(
        profile,
        (e for e in profile.entries if e.state is not State.IDLE),
        labels,
    )
    tables = []
    for rows in ranking.python(), ranking.lines():
        own: Counter[str] = Counter()
        total: Counter[str] = Counter()
        for row in rows:
            label = labels.label(row.frame, short=True)
            own[label] += row.own
            total[label] += row.total
        tables.append((own, total))
    return _Slice(profile.duration, ranking.weight, tables)


class _Screen:
    def __init__(
        self, window: "curses.window", session: Session, sort: str
    ) -> None:
        self._window, self._session, self._sort = window, session, sort
        self._slices: collections.deque[_Slice] = collections.deque(
            maxlen=_WINDOW
        )

    def run(self) -> None:
        session = self._session
        self._window.nodelay(True)
        with suppress(curses.error):
            curses.curs_set(0)
        session.recorder.wake_for(0)
        self._draw()
        boundary = session.start + _REFRESH
        while session.advance(boundary):
            if session.recorder.collector.time >= boundary:
                self._slices.append(
                    _slice_of(session.recorder.take("", boundary))
                )
                boundary += _REFRESH
                self._draw()
            while (key := self._window.getch()) >= 0:
                if chr(key) in "qQ":
                    return
                self._press(chr(key).lower())

    def _press(self, key: str) -> None:
        recorder = self._session.recorder
        self._sort = {"s": "self", "t": "total"}.get(key, self._sort)
        mode = {"c": "cpu", "w": "wall"}.get(key, recorder.settings.mode)
        if key == "r" or mode != recorder.settings.mode:
            recorder.take("", recorder.collector.time)
            recorder.set_mode(mode)
            self._slices.clear()
        self._draw()

    def _lines(self, height: int) -> list[tuple[str, int]]:
        seconds = sum(piece.duration for piece in self._slices) / SECOND
        whole = sum(piece.weight for piece in self._slices)
        time = (
            "CPU" if self._session.recorder.settings.mode == "cpu" else "wall"
        )
        lines = [
            (printable(self._session.title), curses.A_BOLD),
            (f"{whole / SECOND:.2f} s of {time} time in the last "
             f"{seconds:.1f} s, sorted by {self._sort}", 0),
            (_KEYS, curses.A_DIM),
        ]  # fmt: skip
        for number, heading in enumerate(_TABLES):
            own: Counter[str] = Counter()
            total: Counter[str] = Counter()
            for piece in self._slices:
                own.update(piece.tables[number][0])
                total.update(piece.tables[number][1])
            head = (
                f"{'self':>9} {'total':>9} {'self':>7} {'total':>7}  {heading}"
            )
            lines += [("", 0), (head, curses.A_REVERSE)]
            order = own if self._sort == "self" else total
            lines += (
                (f"{own[name] / SECOND:7.2f} s {total[name] / SECOND:7.2f} s "
                 f"{own[name] / whole:7.1%} {total[name] / whole:7.1%}  "
                 f"{name}", 0)
                for name, _ in order.most_common(max((height - 7) // 2, 1))
            )  # fmt: skip
        return lines

    def _draw(self) -> None:
        # The signal that would tell curses of a new size may be blocked.
        width, height = os.get_terminal_size(1)
        if height and width and curses.is_term_resized(height, width):
            curses.resizeterm(height, width)
        height, width = self._window.getmaxyx()
        self._window.erase()
        for row, (text, style) in enumerate(self._lines(height)[:height]):
            with suppress(curses.error):
                shown = text.encode(self._window.encoding, "backslashreplace")
                self._window.addnstr(
                    row,
                    0,
                    shown.decode(self._window.encoding),
                    width - 1,
                    style,
                )
        self._window.refresh()


def run(options: argparse.Namespace) -> int:
    if not (os.isatty(0) and os.isatty(1)):
        raise Error("top needs a terminal; `record` does not")
    try:
        curses.setupterm()
    except curses.error as error:
        raise Error(
            f"top cannot use this terminal ({error}): set TERM"
        ) from None
    # A launched program's output is shown once the screen is given back.
    with tempfile.TemporaryFile() as output, open(os.devnull) as nothing:
        streams = {0: nothing.fileno(), 1: output.fileno(), 2: output.fileno()}
        session = Session(options, streams)
        try:
            curses.wrapper(
                lambda window: _Screen(window, session, options.sort).run()
            )
        finally:
            has_quit = (
                session.launch is not None and session.launch.is_running()
            )
            if session.launch and has_quit:
                os.kill(session.launch.pid, signal.SIGTERM)
            status = session.close()
            output.seek(0)
            shutil.copyfileobj(output, sys.stdout.buffer)
            sys.stdout.flush()
    return 0 if has_quit else status
