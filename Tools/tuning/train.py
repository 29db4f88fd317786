"""The training run of a profile-guided build.

The instrumented interpreter runs this. It must exercise nothing that
`make bench` measures, or the benchmarks would flatter the build.
"""

import contextlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Breadth: the built-in types, the C modules, and libraries written in Python.
# fmt: off
TESTS = [
    "argparse", "array", "asyncgen", "base64", "binascii", "binop", "bisect",
    "bytes", "call", "class", "cmath", "codecs", "collections", "compile",
    "complex", "configparser", "context", "contextlib", "coroutines", "csv",
    "dataclasses", "deque", "descr", "dict", "enum", "exceptions", "float",
    "fractions", "fstring", "functools", "generators", "hashlib", "heapq",
    "int", "ipaddress", "itertools", "json", "list", "long", "math",
    "memoryio", "memoryview", "minidom", "operator", "ordered_dict", "patma",
    "pickle", "plistlib", "re", "set", "sort", "sqlite3", "struct", "super",
    "textwrap", "time", "tuple", "typing", "urlparse", "xml_etree_c",
    "str" if sys.version_info >= (3, 13) else "unicode",
]
# fmt: on
PROGRAMS = str(Path(__file__).with_name("programs.py"))
# With Clang, their counts are taken this many times, which saves running them
# for as many times as long.
WEIGHT = 8


def run(arguments: list[str]) -> int:
    with subprocess.Popen([sys.executable, *arguments]) as child:
        status = child.wait()
    with contextlib.suppress(OSError):
        os.unlink(f"/tmp/perf-{child.pid}.map")
    counts = Path(f"code-{child.pid}.profclangr")
    if PROGRAMS in arguments and counts.exists():
        for copy in range(1, WEIGHT):
            shutil.copy(counts, f"code-{child.pid}-{copy}.profclangr")
    return status


def main() -> int:
    # Weight: what applications spend their time on, which tests barely do.
    # It runs in each mode of profiling, so that none counts as cold. Lines
    # have an eval loop of their own.
    tests = ["-m", "test", "--pgo", *(f"test_{name}" for name in TESTS)]
    plain, detailed = ["-X", "perf"], ["-X", "perf_lines", "-X", "perf_tasks"]
    jobs = [
        [*plain, *tests],
        [*detailed, *tests],
        [*plain, PROGRAMS, "6"],
        [*detailed, PROGRAMS, "6"],
        ["-X", "perf=0", PROGRAMS, "2"],
    ]
    with ThreadPoolExecutor(2) as pool:
        _, _, *statuses = pool.map(run, jobs)
    # A test that fails on this host has still trained the compiler.
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
