"""The base of the perf tests: runs programs and cleans up after them."""

import ast
import contextlib
import glob
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
import time
import unittest

from .formats import function_names, path_of, read_entries, was_written

TIMEOUT = 300
BACKENDS = ("perf", "perf_jit")
SWITCHES = (
    "PYTHONPERFSUPPORT",
    "PYTHON_PERF_JIT_SUPPORT",
    "PYTHON_PERF_KEEP",
    "PYTHON_PERF_LINES",
    "PYTHON_PERF_TASKS",
)

HAS_ASAN = "-fsanitize=address" in sysconfig.get_config_var("CFLAGS")

# On one line, so that a program's first line is line 2 of its file.
PRELUDE = "import os, sys, _testperf; from test.perf_support.probe import *\n"


# `make test` fetches it. The tests use it as well as the system's own.
NEWER_PERF = "perf-6.12"


def find_tool(name):
    build = os.path.dirname(os.path.realpath(sys.executable))
    return shutil.which(name) or shutil.which(name, path=f"{build}/tools/bin")


def tool(name):
    """The path of a tool. A missing one is a failure, never a skip."""
    path = find_tool(name)
    if path is None:
        raise AssertionError(f"{name} is missing; `make test` provides it")
    return path


def injected(pid):
    """The files that `perf inject` has made for a process."""
    # One pattern for all: fnmatch caches each, which -R takes for a leak.
    prefix = f"/tmp/jitted-{pid}-"
    return [p for p in glob.glob("/tmp/jitted-*.so") if p.startswith(prefix)]


class PerfCase(unittest.TestCase):
    backend = "perf"
    # Options for every program, such as "-X perf_lines -X perf_tasks".
    features = os.environ.get("PERF_TEST_FEATURES", "").split()
    maxDiff = None

    def setUp(self):
        self.folder = tempfile.mkdtemp(prefix="perf-test-")
        self.addCleanup(shutil.rmtree, self.folder)
        self.addCleanup(self._remove_profiler_files)
        self.script = f"{self.folder}/program.py"
        self.pids = set()
        self._started = time.time()

    def backends_of(self, pid):
        """Those that wrote a file for a process during this test."""
        return [b for b in BACKENDS if was_written(b, pid, self._started)]

    def _remove_profiler_files(self):
        # Forked processes are known by the names that they inherit.
        for path in [p for b in BACKENDS for p in glob.glob(path_of(b, "*"))]:
            with contextlib.suppress(OSError):
                is_new = os.path.getmtime(path) >= self._started
                if is_new and os.path.isfile(path):
                    with open(path, "rb") as file:
                        if self.folder.encode() in file.read():
                            self.pids.add(re.search(r"\d+", path)[0])
        for pid in self.pids:
            for path in [path_of(b, pid) for b in BACKENDS] + injected(pid):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)

    def python(self, source, *options, on=True):
        """Save a program; return the command that runs it."""
        with open(self.script, "w") as file:
            file.write(PRELUDE + textwrap.dedent(source).lstrip("\n"))
        switch = ["-X", self.backend, *self.features] if on else []
        return [sys.executable, *switch, *options, self.script]

    def start(self, command, **variables):
        environment = {
            name: value
            for name, value in os.environ.items()
            if name not in SWITCHES
        }
        # perf keeps caches under HOME.
        environment |= {"HOME": self.folder, "PERF_TEST_BACKEND": self.backend}
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,
        )
        self.enterContext(process)
        self.addCleanup(self._kill_group, process)
        self.pids.add(process.pid)
        return process

    @staticmethod
    def _kill_group(process):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)

    def finish(self, process, status=0, timeout=TIMEOUT):
        """Wait for a process, which then has `out` and `err`."""
        process.out, process.err = process.communicate(timeout=timeout)
        self.assertEqual(
            process.returncode, status, process.out[-2000:] + process.err
        )
        return process

    def execute(self, command, status=0, **variables):
        return self.finish(self.start(command, **variables), status)

    def run_quietly(self, source, *options, on=True, **variables):
        """Run a program that must succeed and print no warning."""
        command = self.python(source, *options, on=on)
        process = self.execute(command, **variables)
        self.assertEqual(process.err, "")
        return process

    def evaluate(self, source, *options, **keywords):
        """Run a program likewise; return the literal that it prints."""
        output = self.run_quietly(source, *options, **keywords).out
        return ast.literal_eval(output)

    def announced_pid(self, process):
        """The other end of probe.announce_and_wait()."""
        line = process.stdout.readline()
        self.assertTrue(line, line or process.stderr.read())
        self.pids.add(int(line))
        return int(line)

    def release(self, process):
        process.stdin.write("\n")
        process.stdin.flush()

    def names(self, pid):
        return function_names(read_entries(self.backend, pid))

    def name(self, qualname):
        return f"py::{qualname}:{self.script}"

    def assert_one_warning(self, process, cause):
        self.assertRegex(process.err, rf"\Acpython-perf: .*{cause}.*\n\Z")


def for_both_backends(case):
    """Class decorator: adds a twin of the test case that uses the jitdump."""
    twin = type(
        case.__name__.replace("Test", "JitdumpTest"),
        (case,),
        {"backend": "perf_jit", "__module__": case.__module__},
    )
    setattr(sys.modules[case.__module__], twin.__name__, twin)
    return case
