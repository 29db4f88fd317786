"""The command line's grammar."""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys

from .errors import Error
from .recorder import LARGEST_STACK_SIZE, Settings
from .views import VIEWS

DEFAULT_OUTPUT = "profile.html"


def _quantity(
    text: str, units: dict[str, float], what: str, most: float = math.inf
) -> float:
    """Read a positive number, which may be followed by one of the units."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text.strip().lower())
    if match and match[2] in ("", *units):
        value = float(match[1]) * units.get(match[2], 1)
        if 0 < value <= most:
            return value
    raise argparse.ArgumentTypeError(f"{text!r} is not {what}")


def _duration(text: str) -> float:
    units = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600}
    return _quantity(text, units, "a time such as 30, 0.5s or 2m")


def _frequency(text: str) -> int:
    units = {"hz": 1.0, "k": 1000, "khz": 1000}
    return math.ceil(_quantity(text, units, "a rate up to 100000", 100_000))


def _stack_size(text: str) -> int:
    units = dict.fromkeys(("k", "kb", "kib"), 1024.0)
    size = _quantity(text, units, "a size up to 64K", 64 << 10)
    return min(8 * math.ceil(size / 8), LARGEST_STACK_SIZE)


def _count(text: str) -> int:
    return math.ceil(_quantity(text, {}, "a positive number"))


def _pids(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a process ID")
    return list(map(int, words))


def parser() -> argparse.ArgumentParser:
    tool = argparse.ArgumentParser(add_help=False)
    tool.add_argument(
        "--perf",
        default=Settings.perf,
        metavar="PROGRAM",
        help="the perf to use (default: the one on PATH)",
    )
    results = argparse.ArgumentParser(add_help=False)
    results.add_argument(
        "-o",
        "--output",
        action="append",
        metavar="FILE",
        help="a file ending in .html, .folded or .speedscope.json; may be "
        f"repeated (default: {DEFAULT_OUTPUT})",
    )
    results.add_argument(
        "--view",
        choices=VIEWS,
        default="default",
        help="'python' shows Python frames alone; 'all' also shows the "
        "interpreter's plumbing",
    )
    results.add_argument(
        "--top",
        type=_count,
        default=10,
        metavar="N",
        help="how many functions each table lists (default: %(default)s)",
    )

    main = argparse.ArgumentParser(
        prog="python -m perfprof",
        description="From a Python program or process to a flame graph.",
    )
    commands = main.add_subparsers(dest="command", required=True)
    record = commands.add_parser(
        "record",
        parents=[results, tool],
        help="profile a program or a running process",
        usage="%(prog)s [options] (SCRIPT | -m MODULE | -c CODE) [ARG ...]\n"
        "       %(prog)s [options] -p PID [-d SECONDS]",
        allow_abbrev=False,
    )
    _add_recording_options(record)
    report = commands.add_parser(
        "report", parents=[results, tool], help="show a plain perf recording"
    )
    report.add_argument(
        "file",
        nargs="?",
        default="perf.data",
        help="the recording, or - for standard input (default: %(default)s)",
    )
    commands.add_parser(
        "doctor", parents=[tool], help="check that this machine can profile"
    )
    return main


def _add_recording_options(record: argparse.ArgumentParser) -> None:
    record.add_argument(
        "-p",
        "--pid",
        type=_pids,
        action="extend",
        help="attach to running processes and their descendants",
    )
    record.add_argument(
        "-d",
        "--duration",
        type=_duration,
        metavar="SECONDS",
        help="how long to stay attached (default: until Ctrl-C)",
    )
    record.add_argument(
        "-F",
        "--frequency",
        type=_frequency,
        default=Settings.frequency,
        metavar="HZ",
        help="samples per second of CPU time (default: %(default)s)",
    )
    record.add_argument(
        "--call-graph",
        choices=("dwarf", "fp"),
        default=Settings.call_graph,
        help="'fp' is cheaper, but loses the callers of code built without "
        "frame pointers (default: %(default)s)",
    )
    record.add_argument(
        "--stack-size",
        type=_stack_size,
        metavar="BYTES",
        help="how much stack a DWARF sample copies (default: up to 64K)",
    )
    for option, name in (("-m", "module"), ("-c", "code")):
        record.add_argument(
            option,
            dest=name,
            nargs=argparse.REMAINDER,
            help=f"run {name.upper()}, as `python {option}` does",
        )
    record.add_argument(
        "script", nargs=argparse.REMAINDER, help="a script and its arguments"
    )


def program(options: argparse.Namespace) -> list[str]:
    """Return the words that name the program to run, as they were typed."""
    words: list[str] = options.script
    for option, rest in (("-m", options.module), ("-c", options.code)):
        if rest == []:
            raise Error(f"{option} needs an argument")
        if rest:
            return [option, *rest, *words]
    return words[1:] if words[:1] == ["--"] else words


def command(words: list[str]) -> list[str]:
    """Return the command that runs a program with profiling on."""
    first, *rest = words
    is_python = re.fullmatch(r"python[\d.]*d?", os.path.basename(first))
    if is_python and (interpreter := shutil.which(first)):
        return [interpreter, "-X", "perf", *rest]
    if not first.startswith("-") and not os.path.exists(first):
        hint = (
            f"; for a module, use -m {first}" if first.isidentifier() else ""
        )
        raise Error(f"cannot find the script {first}{hint}")
    # Options such as -O and -W apply to the program, as with cProfile.
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    return [sys.executable, *flags, "-X", "perf", *words]
