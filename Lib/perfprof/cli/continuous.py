"""`record --every`: one complete file for each period, until stopped."""

import argparse
import sys
from concurrent.futures import Future, ThreadPoolExecutor

from ..export.series import DEFAULT_KEEP, Series
from ..model.errors import Error
from ..model.labels import printable
from ..model.profile import SECOND, Profile
from .console import content_for, say
from .session import Session

_SHORTEST = 0.1


def run(options: argparse.Namespace) -> int:
    if options.every < _SHORTEST:
        raise Error(f"--every must be at least {_SHORTEST} s")
    keep = options.keep or DEFAULT_KEEP
    series = [Series(pattern, keep) for pattern in options.output or [""]]
    session = Session(options)

    def write(profile: Profile) -> None:
        """A full disk costs one period, and not the rest of the recording."""
        for one in series:
            try:
                output = one.output_for(profile.started)
                output.write(content_for(output, profile, options))
                one.remove_oldest()
            except (Error, OSError) as error:
                say(sys.stderr, f"perfprof: {printable(str(error))}")

    try:
        # Sampling goes on while a file is written.
        with ThreadPoolExecutor(1) as writer:
            writing: Future[None] | None = None
            boundary = session.start + round(options.every * SECOND)
            while session.advance(boundary):
                if session.recorder.collector.time >= boundary:
                    if writing:
                        writing.result()
                    profile = session.recorder.take(session.title, boundary)
                    writing = writer.submit(write, profile)
                    boundary += round(options.every * SECOND)
        write(session.finish())
    finally:
        status = session.close()
    return status
