"""Measure profiling's cost, beside stock Python, upstream and a control."""

import argparse
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path

from ..build.host import BuildError
from . import catalog, plot, report, runner, stock
from .arguments import interpreter, output_file
from .errors import BenchError
from .results import Run
from .sides import Side

UPSTREAM = "3.15"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python3 -m Tools.bench", description=__doc__
    )
    for option, help in {
        "--python": "the interpreter to measure",
        "--base": "the same CPython and flags, unpatched",
        "--base-without-frame-pointers": "to show what frame pointers cost",
        "--upstream": f"a stock CPython (default: conda-forge's {UPSTREAM})",
    }.items():
        parser.add_argument(
            option, type=interpreter, metavar="PYTHON", help=help
        )
    parser.add_argument(
        "--no-upstream",
        action="store_true",
        help="leave upstream out, and with it the targets that depend on it",
    )
    parser.add_argument(
        "--sides",
        nargs="+",
        type=Side,
        default=list(Side),
        metavar="SIDE",
        help=f"run only these: {', '.join(Side)}",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="NAME",
        help=f"benchmarks, or kinds of them: {', '.join(catalog.Kind)}",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        default=5,
        help="fresh processes for each side (default: %(default)s)",
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=0.8,
        help="length of a round, shared by all sides (default: %(default)s)",
    )
    parser.add_argument(
        "--cpu",
        type=int,
        default=max(os.sched_getaffinity(0)),
        help="the core to measure on (default: the last)",
    )
    for option, help in {
        "--json": "save the measurements",
        "--svg": "draw the workloads' overhead",
    }.items():
        parser.add_argument(
            option, type=output_file, metavar="FILE", help=help
        )
    parser.add_argument(
        "--load",
        type=Path,
        metavar="FILE",
        help="report or draw what --json saved, and measure nothing",
    )
    return parser


def make_plan(args: argparse.Namespace) -> runner.Plan:
    if not args.python:
        raise BenchError("give --python to measure, or --load to report")
    if args.rounds < 1 or not 0 < args.seconds < math.inf:
        raise BenchError("--rounds and --seconds must be positive numbers")
    if args.cpu not in (cores := os.sched_getaffinity(0)):
        raise BenchError(f"--cpu must be one of {sorted(cores)}")
    benchmarks = catalog.select(args.only)
    sides = frozenset(args.sides)
    if args.no_upstream:
        sides -= {Side.UPSTREAM_OFF, Side.UPSTREAM_PERF}
    series = runner.series(args.python)
    if series == "3.11":
        sides -= {Side.MONITORING}
    providers: dict[str, Callable[[], Path | None]] = {
        "python": lambda: args.python,
        "base": lambda: args.base,
        "base without frame pointers": (
            lambda: args.base_without_frame_pointers
        ),
        "stock from conda-forge": lambda: stock.conda_python(series),
        "stock from Debian": lambda: stock.debian_python(series),
        "upstream": lambda: args.upstream or stock.conda_python(UPSTREAM),
    }
    needed = {runner.INTERPRETERS[side] for side in sides}
    interpreters = {
        role: path
        for role, provide in providers.items()
        if role in needed and (path := provide())
    }
    return runner.Plan(
        interpreters, benchmarks, args.rounds, args.seconds, args.cpu, sides
    )


def main() -> None:
    args = make_parser().parse_args()
    try:
        if args.load:
            run = Run.load(args.load)
        else:
            run = runner.execute(make_plan(args))
        print(report.render(run))
        if args.json:
            run.save(args.json)
        if args.svg:
            args.svg.write_text(plot.render(run))
    except (BenchError, BuildError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")


if __name__ == "__main__":
    main()
