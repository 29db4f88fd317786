"""The command line's grammar."""

import argparse
import math
import re

from ..capture.settings import CALL_GRAPHS, HIGHEST_FREQUENCY, MODES, Settings
from ..model.views import GROUPINGS, VIEWS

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
    return _quantity(text, units, "a time such as 30, 0.5s or 2m", 1e9)


def _frequency(text: str) -> int:
    units = {"hz": 1.0, "k": 1000, "khz": 1000}
    return math.ceil(
        _quantity(text, units, "a rate up to 100000", HIGHEST_FREQUENCY)
    )


def _stack_size(text: str) -> int:
    units = dict.fromkeys(("k", "kb", "kib"), 1024.0)
    return math.ceil(_quantity(text, units, "a size up to 64K", 64 << 10))


def _count(text: str) -> int:
    return math.ceil(_quantity(text, {}, "a positive number"))


def _pids(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() and int(word) for word in words):
        raise argparse.ArgumentTypeError(f"{text!r} is not a process ID")
    return list(map(int, words))


def _groupings(text: str) -> list[str]:
    words = text.lower().replace(",", " ").split()
    if not words or not set(words) <= set(GROUPINGS):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not one of {', '.join(GROUPINGS)}, or several "
            "joined with commas"
        )
    return words


class _Removed(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, *_: object, **__: object
    ) -> None:
        parser.error(
            "--perf is gone, as perfprof no longer runs perf: leave it out"
        )


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="python -m perfprof",
        description="From a Python program or process to a profile.",
    )
    commands = main.add_subparsers(dest="command", required=True)

    def command(
        name: str, help: str, usage: str | None = None
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=help, usage=usage, allow_abbrev=False
        )
        added.add_argument("--perf", action=_Removed, help=argparse.SUPPRESS)
        return added

    usage = (
        "%(prog)s [options] (SCRIPT | COMMAND | -m MODULE | -c CODE) "
        "[ARG ...]\n       %(prog)s [options] -p PID"
    )
    record = command("record", "profile a program or a running process", usage)
    _add_result_options(record)
    record.add_argument(
        "--every",
        type=_duration,
        metavar="TIME",
        help="write a file for each such period, named as in "
        "-o 'dir/{time}.pb.gz'",
    )
    record.add_argument(
        "--keep",
        type=_count,
        metavar="N",
        help="with --every: how many files to keep (default: 200)",
    )
    _add_recording_options(record)

    report = command(
        "report", "show a saved profile or a plain perf recording"
    )
    _add_result_options(report)
    report.add_argument(
        "file",
        nargs="?",
        default="perf.data",
        help="a perf.data, .pb.gz or .folded file, or - for standard input "
        "(default: %(default)s)",
    )

    diff = command("diff", "compare two profiles")
    _add_table_options(diff)
    diff.add_argument(
        "-o", "--output", metavar="FILE.html", help="also draw the changes"
    )
    diff.add_argument("before")
    diff.add_argument("after")

    top = command("top", "watch functions and lines live", usage)
    _add_sort_option(top)
    _add_recording_options(top)

    dump = command("dump", "print where each thread of a process stands")
    dump.add_argument(
        "-p",
        "--pid",
        type=_pids,
        nargs="+",
        action="extend",
        required=True,
        help="the process; its workers are included",
    )
    command("doctor", "check that this machine can profile")
    return main


def _add_sort_option(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--sort",
        choices=("self", "total"),
        default="self",
        help="what to rank functions by (default: %(default)s)",
    )


def _add_table_options(command: argparse.ArgumentParser) -> None:
    _add_sort_option(command)
    command.add_argument(
        "--view",
        choices=VIEWS,
        default="default",
        help="'python' shows Python frames alone; 'all' also shows the "
        "interpreter's plumbing",
    )
    command.add_argument(
        "--top",
        type=_count,
        default=10,
        metavar="N",
        help="how many rows each table has (default: %(default)s)",
    )


def _add_result_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "-o",
        "--output",
        action="append",
        metavar="FILE",
        help="a file ending in .html, .pb.gz, .folded or .speedscope.json, "
        "or - for folded stacks on standard output; may be repeated "
        f"(default: {DEFAULT_OUTPUT})",
    )
    _add_table_options(command)
    command.add_argument(
        "--by",
        type=_groupings,
        action="extend",
        default=[],
        metavar="WHAT",
        help="split by process, thread or line, or several joined with commas",
    )
    command.add_argument(
        "--no-source",
        dest="source",
        action="store_false",
        help="leave the sampled functions' source text out of the page",
    )


def _add_recording_options(command: argparse.ArgumentParser) -> None:
    usual = Settings()
    command.add_argument(
        "-p",
        "--pid",
        type=_pids,
        action="extend",
        help="attach to running processes and their descendants",
    )
    command.add_argument(
        "-d",
        "--duration",
        type=_duration,
        metavar="TIME",
        help="how long to record (default: until the end, or Ctrl-C)",
    )
    command.add_argument(
        "--mode",
        choices=MODES,
        default=usual.mode,
        help="'wall' also shows the time that threads wait "
        "(default: %(default)s)",
    )
    command.add_argument(
        "-F",
        "--frequency",
        type=_frequency,
        default=usual.frequency,
        metavar="HZ",
        help="samples per second of CPU time (default: %(default)s)",
    )
    command.add_argument(
        "--no-lines",
        dest="lines",
        action="store_false",
        help="record no line numbers",
    )
    command.add_argument(
        "--no-tasks",
        dest="tasks",
        action="store_false",
        help="do not show asyncio tasks under their creators",
    )
    command.add_argument(
        "--call-graph",
        choices=CALL_GRAPHS,
        default=usual.call_graph,
        help="'fp' is cheaper, but loses the callers of code built without "
        "frame pointers (default: %(default)s)",
    )
    command.add_argument(
        "--stack-size",
        type=_stack_size,
        metavar="BYTES",
        help="how much stack a DWARF sample copies (default: up to 64K)",
    )
    command.add_argument(
        "-u",
        dest="unbuffered",
        action="store_true",
        help="pass -u on to Python",
    )
    for option, name in (("-m", "module"), ("-c", "code")):
        command.add_argument(
            option,
            dest=name,
            nargs=argparse.REMAINDER,
            help=f"run {name.upper()}, as `python {option}` does",
        )
    command.add_argument(
        "script",
        nargs=argparse.REMAINDER,
        help="a script or a command, and its arguments",
    )
