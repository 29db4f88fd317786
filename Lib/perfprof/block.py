"""Profiles a block of the running program.

A helper process attaches to this one, so the recorder needs no thread here,
takes no GIL and is not in the profile.
"""

import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Collection
from typing import Any

from .capture import settings as limits
from .capture.settings import Settings
from .export import formats, pprof_reader
from .export.output import Output
from .host.native import native
from .model import views
from .model.errors import Error
from .model.profile import Profile


class Recording:
    """What perfprof.record() returns. `profile` is set as the block ends."""

    profile: Profile

    def __init__(
        self,
        outputs: list[Output],
        settings: Settings,
        view: str,
        by: Collection[str],
        source: bool,
    ) -> None:
        self._outputs, self._settings = outputs, settings
        self._options = view, by, source
        self._pid = 0

    def __enter__(self) -> "Recording":
        self._pid = os.getpid()
        caller = sys._getframe(1)
        title = f"the block at {caller.f_code.co_filename}:{caller.f_lineno}"
        request = json.dumps([self._pid, title, self._settings])
        self._helper = subprocess.Popen(
            [
                sys.executable,
                "-I",
                "-X",
                "perf=0",
                "-m",
                "perfprof.cli.helper",
                request,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            # A Ctrl-C is for the program, which then leaves the block.
            start_new_session=True,
        )
        try:
            native.allow_tracer(self._helper.pid)
            self._tell(b"attach")
            assert self._helper.stdout
            if self._helper.stdout.read(1) != b"\n":
                self._collect(b"")
        except BaseException:
            self._dismiss()
            raise
        _tick()
        self._tell(b"%d" % time.monotonic_ns())
        return self

    def __exit__(self, *exception: object) -> None:
        end = time.monotonic_ns()
        if os.getpid() != self._pid:
            return  # a forked child is leaving its copy of the block
        try:
            data = self._collect(b"%d\n" % end)
        finally:
            self._dismiss()
        self.profile = pprof_reader.read(io.BytesIO(data))
        for output in self._outputs:
            output.write(
                formats.render(self.profile, output.format, *self._options)
            )

    def _tell(self, line: bytes) -> None:
        assert self._helper.stdin
        self._helper.stdin.write(line + b"\n")

    def _collect(self, last_words: bytes) -> bytes:
        data, errors = self._helper.communicate(last_words)
        if not data:
            reason = errors.decode(errors="replace").strip()
            raise Error(reason or "the recorder ended without a profile")
        return data

    def _dismiss(self) -> None:
        """The end of its input makes the helper put everything back."""
        with self._helper:
            pass
        native.allow_tracer(0)
        _tick()


def _tick() -> None:
    """Any call makes the interpreter look at what the helper has asked for."""


def record(
    *outputs: str | os.PathLike[str],
    view: str = "default",
    by: str | Collection[str] = (),
    source: bool = True,
    **options: Any,
) -> Recording:
    """Use as `with perfprof.record("out.html") as recording:`.

    The keywords are the options of `python -m perfprof record`: view, by,
    source, mode, frequency, lines, tasks, call_graph and stack_size.
    """
    groupings = (
        by.replace(",", " ").split() if isinstance(by, str) else list(by)
    )
    views.check(view, groupings)
    if unknown := options.keys() - set(Settings._fields):
        raise TypeError(f"record() has no option {min(unknown)!r}")
    settings = limits.checked(Settings(**options))
    return Recording(
        list(map(Output, outputs)), settings, view, groupings, source
    )
