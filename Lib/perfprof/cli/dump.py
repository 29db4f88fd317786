"""`dump`: where each thread stands now."""

import argparse
import sys

from ..capture.dump import ProcessDump, dump
from ..model.labels import Labels, printable
from .console import say


def _describe(process: ProcessDump) -> str:
    labels = Labels(f for thread in process.threads for f in thread.frames)
    holder = next((t.thread for t in process.threads if t.holds_gil), None)
    gil = f"held by thread {holder.name} ({holder.tid})" if holder else "free"
    lines = [f"process {process.pid} ({process.command}): the GIL is {gil}"]
    for (_, tid, name), wait, holds_gil, frames in process.threads:
        state = wait.name.strip("[]") if wait else "running"
        lines += [
            "",
            f"  thread {name} ({tid}): {state}"
            + ", holds the GIL" * holds_gil,
        ]
        lines += (f"    {labels.label(frame)}" for frame in reversed(frames))
    return "\n".join(map(printable, lines))


def run(options: argparse.Namespace) -> int:
    pids = [pid for group in options.pid for pid in group]
    say(sys.stdout, "\n\n".join(map(_describe, dump(pids))))
    return 0
