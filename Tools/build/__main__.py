"""Dispatch ./configure and the make targets."""

import os
import signal
import sys

from . import host, packages, pins, settings, variants
from .builder import Build
from .commands import COMMANDS
from .configure import configure
from .targets.toolchain import check_target


def _selected_build() -> Build:
    return Build(
        pins.check_base(os.environ.get("CPYTHON") or settings.load().base),
        check_target(os.environ.get("TARGET") or host.triplet()),
        os.environ.get("VARIANT") or variants.DEFAULT,
    )


def main(command: str, *arguments: str) -> int:
    try:
        if command == "configure":
            return configure(list(arguments))
        build = _selected_build()
        if command not in ("clean", "distclean"):
            packages.install(*packages.BUILD)
        return COMMANDS[command](build)
    except (host.BuildError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
