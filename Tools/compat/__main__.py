"""Compare our binary interface with the base's, and run stock binaries."""

import argparse
import io
import sys
import unittest
from pathlib import Path

from ..bench.arguments import interpreter
from ..build import chance
from ..build.files import ROOT
from ..build.host import BuildError
from .interpreter import Interpreter
from .subject import Subject, SubjectTest


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m Tools.compat", description=__doc__
    )
    parser.add_argument(
        "--python", type=interpreter, required=True, help="our interpreter"
    )
    parser.add_argument(
        "--base",
        type=interpreter,
        required=True,
        help="the same CPython and flags, unpatched",
    )
    parser.add_argument(
        "--package",
        type=Path,
        metavar="TARBALL",
        help="also check that uv accepts this result of make package",
    )
    parser.add_argument(
        "-k",
        dest="words",
        action="append",
        default=[],
        metavar="WORD",
        help="run only the tests whose names hold WORD",
    )
    args = parser.parse_args()
    if args.package and not args.package.is_file():
        parser.error(f"there is no package at {args.package}")
    return args


def run_tests(words: list[str]) -> int:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in words] or None
    folder = Path(__file__).with_name("tests")
    suite = loader.discover(str(folder), top_level_dir=str(ROOT))
    if not suite.countTestCases():
        raise BuildError(f"no test's name holds {' or '.join(words)}")
    ran, failed, report = run_suite(suite)
    if unlucky := chance.may_be_unlucky(report):
        print(f"Recording once more: {', '.join(unlucky)}")
        _, failed, _ = run_suite(loader.loadTestsFromNames(unlucky))
    print(f"{ran - failed} passed, {failed} failed")
    return 1 if failed else 0


def run_suite(suite: unittest.TestSuite) -> tuple[int, int, str]:
    """Return how many tests ran and failed, and what unittest printed."""
    report = io.StringIO()
    result = unittest.TextTestRunner(report, verbosity=2).run(suite)
    print(report.getvalue(), flush=True)
    # A skipped test has shown nothing, so it counts as failed.
    faults = *result.failures, *result.errors, *result.skipped
    failed = len({test.id() for test, _ in faults})
    return result.testsRun, failed, report.getvalue()


def main() -> int:
    args = parse_arguments()
    try:
        ours, base = Interpreter(args.python), Interpreter(args.base)
        SubjectTest.subject = Subject.prepare(ours, base, args.package)
        return run_tests(args.words)
    except (BuildError, OSError) as error:
        sys.exit(f"compat: {error}")


if __name__ == "__main__":
    sys.exit(main())
