"""uv makes environments that run our interpreter, not one of its own."""

import unittest

from Tools.build.files import unpack
from Tools.build.host import run

from .stacks import StackTest


class UvTest(StackTest):
    def check(self, request, binary):
        venv = self.folder / "venv"
        uv = [self.subject.stock / "bin/uv", "venv", "--python", request, venv]
        uv += ["--offline", "--no-config", "--no-cache", "--no-project"]
        run(uv, cwd=self.folder)
        self.python = venv / "bin/python"
        self.assertEqual(self.python.resolve(), binary.resolve())
        prefix = run(
            [self.python, "-I", "-c", "import sys; print(sys.prefix)"]
        )
        self.assertEqual(prefix.strip(), str(venv))
        self.record_program("plain.py")
        self.assert_stack("plain")


class InterpreterTest(UvTest):
    def test_venv(self):
        self.check(self.python.resolve(), self.python)


class PackageTest(UvTest):
    def test_venv(self):
        prefix = self.folder / "unpacked"
        unpack(self.subject.package, prefix)
        self.check(prefix, prefix / "bin/python3")


def load_tests(loader, tests, pattern):
    cases = [
        InterpreterTest,
        *([PackageTest] if UvTest.subject.package else []),
    ]
    return unittest.TestSuite(map(loader.loadTestsFromTestCase, cases))
