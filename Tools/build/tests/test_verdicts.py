"""Reading the output of CPython's test runner."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from Tools.build.chance import may_be_unlucky
from Tools.build.suite import parse_failures
from Tools.build.testing import Result, count

MODULE = """\
import os, unittest
{top}
class Case(unittest.TestCase):
    def test_first(self):
        pass
    def test_second(self):
        {body}
"""
SKIP = "raise unittest.SkipTest('no tool')"


class CountTests(unittest.TestCase):
    def result(self, body="pass", top=""):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(folder, "test_it.py").write_text(MODULE.format(**locals()))
        done = subprocess.run(
            [sys.executable, "-m", "unittest", "-v", "test_it"],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        return count(done.stderr, done.returncode)

    def test_success(self):
        self.assertEqual(self.result(), Result(2, 0))

    def test_failures_and_skips_count_alike(self):
        for body in (
            "self.fail()",
            "1 / 0",
            SKIP,
            f"with self.subTest(): {SKIP}",
            "with self.subTest(): self.fail()",
        ):
            with self.subTest(body):
                self.assertEqual(self.result(body), Result(1, 1))

    def test_module_that_skips_or_dies(self):
        self.assertEqual(self.result(top=SKIP), Result(0, 1))
        self.assertEqual(self.result("os._exit(0)"), Result(0, 1))

    def test_bad_status_after_a_good_summary(self):
        top = "import atexit; atexit.register(os._exit, 3)"
        self.assertEqual(self.result(top=top), Result(2, 1))


class SecondRecordingTests(unittest.TestCase):
    def unlucky(self, *tests, summary="failures=1"):
        lines = [f"FAIL: name (test.{test}) [part]" for test in tests]
        return may_be_unlucky("\n".join([*lines, f"FAILED ({summary})", ""]))

    def test_a_sampling_test_gets_one(self):
        name = "test_perfprof.Case.test_a"
        self.assertEqual(self.unlucky(name, name), [f"test.{name}"])

    def test_nothing_else_does(self):
        a, b, c = (f"test_perfprof.Case.test_{x}" for x in "abc")
        self.assertEqual(self.unlucky(a, b, c), [])
        self.assertEqual(self.unlucky(a, "test_perf_safety.Case.test_a"), [])
        self.assertEqual(self.unlucky(a, summary="failures=1, skipped=1"), [])


class SuiteLogTests(unittest.TestCase):
    def test_failures_by_file(self):
        log = """\
0:00:01 load avg: 1.00 [  1/400] test_fine passed
0:00:02 load avg: 1.00 [  2/400] test_absent skipped (resource denied)
0:00:03 load avg: 1.00 [  3/400/1] test_bad failed (1 error, 1 failure)
ERROR: test_a (test.test_bad.Case.test_a)
FAIL: test_b (test.test_bad.Case.test_b) (size=3)
0:00:33 load avg: 1.00 running (1): test_slow (30.0 sec)
0:00:40 load avg: 1.00 [  4/400/2] test_dead worker non-zero exit code
"""
        case = "test.test_bad.Case"
        self.assertEqual(
            parse_failures(log),
            {
                "test_bad": {f"{case}.test_a", f"{case}.test_b"},
                "test_dead": {"test_dead"},
            },
        )
