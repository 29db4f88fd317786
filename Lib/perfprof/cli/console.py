"""Prints results, and writes the files that were asked for."""

import argparse
import sys
from contextlib import suppress
from typing import TextIO

from ..export import formats
from ..export.output import STANDARD_OUTPUT, Output
from ..model.errors import Error
from ..model.labels import printable
from ..model.profile import Profile
from .arguments import DEFAULT_OUTPUT


def say(stream: TextIO | None, text: str) -> None:
    """Print, but let no closed pipe or narrow encoding cost the profile."""
    if stream:
        with (
            suppress(OSError),
            open(stream.fileno(), "wb", closefd=False) as f,
        ):
            f.write(f"{text}\n".encode(stream.encoding, "backslashreplace"))


def outputs_of(options: argparse.Namespace) -> list[Output]:
    return list(map(Output, options.output or [DEFAULT_OUTPUT]))


def content_for(
    output: Output, profile: Profile, options: argparse.Namespace
) -> formats.Content:
    return formats.content(
        profile, output.format, options.view, options.by, options.source
    )


def present(
    profile: Profile,
    options: argparse.Namespace,
    outputs: list[Output],
    stream: TextIO,
    failed: bool = False,
) -> None:
    from ..export.tables import summary

    if any(output.path == STANDARD_OUTPUT for output in outputs):
        stream = sys.stderr
    say(
        stream,
        summary(profile, options.view, options.top, options.by, options.sort),
    )
    problems = []
    for output in outputs:
        try:
            path = output.write(content_for(output, profile, options), failed)
        except Error as error:
            problems.append(str(error))
        else:
            if path != STANDARD_OUTPUT:
                say(stream, f"Wrote {printable(path)}")
    if problems:
        raise Error("\n".join(problems))
