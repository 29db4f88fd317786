"""`record`: profile a program or a running process."""

import argparse
import sys
import time

from ..export.output import Output
from ..host.progress import Progress
from ..model.errors import Error
from ..model.profile import SECOND
from .console import outputs_of, present, say
from .session import Session


def run(options: argparse.Namespace) -> int:
    if options.every:
        from . import continuous

        return continuous.run(options)
    if options.keep:
        raise Error("--keep goes with --every")
    outputs = outputs_of(options)
    session = Session(options)
    try:
        _record(session, options, outputs)
    finally:
        status = session.close()
    return status


def _record(
    session: Session, options: argparse.Namespace, outputs: list[Output]
) -> None:
    launch, collector = session.launch, session.recorder.collector
    with Progress() as progress:
        while session.advance():
            # A launched program has the terminal to itself.
            if launch is None:
                progress.show(
                    "Recording: "
                    f"{(time.monotonic_ns() - session.start) // SECOND} s, "
                    f"{collector.builder.sample_count:,} samples. "
                    "Ctrl-C stops."
                )
    has_samples = (
        bool(collector.builder.sample_count) or options.mode == "wall"
    )
    profile = session.finish()
    has_samples = has_samples or profile.samples > 1
    if launch is None:
        if not has_samples:
            raise Error(
                "no samples were taken: the process was idle. To see what it "
                "waits for, use --mode wall"
            )
        present(profile, options, outputs, sys.stdout)
    elif has_samples:
        failed = bool(launch.status) and not launch.was_stopped
        # Standard output is the program's.
        present(profile, options, outputs, sys.stderr, failed)
    else:
        say(sys.stderr, "perfprof: it ended before the first sample")
