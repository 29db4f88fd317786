"""`diff`: what changed between two profiles."""

import argparse
import sys

from ..export import changes, page
from ..export.output import Output
from ..model.errors import Error
from ..model.labels import printable
from .console import say
from .report import load_named


def run(options: argparse.Namespace) -> int:
    output = Output(options.output) if options.output else None
    if output and output.format != ".html":
        raise Error("a difference is drawn as a page: end the name in .html")
    before, after = load_named(options.before), load_named(options.after)
    changes.check_comparable(before, after)
    say(
        sys.stdout,
        changes.summary(
            before, after, options.view, options.top, options.sort
        ),
    )
    if output:
        path = output.write(
            page.render_difference(before, after, options.view)
        )
        say(sys.stdout, f"Wrote {printable(path)}")
    return 0
