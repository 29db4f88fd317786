"""Profiling never crashes, changes or misnames a program."""

import os

from test.support import load_package_tests


def load_tests(*arguments):
    return load_package_tests(os.path.dirname(__file__), *arguments)
