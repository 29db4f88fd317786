"""Run perfprof as a user does, and read what it wrote."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from collections import Counter
from pathlib import Path

from perfprof.capture.events import try_sampling
from test.perf_support.case import BACKENDS
from test.perf_support.formats import path_of

PERFPROF = [sys.executable, "-m", "perfprof"]
# Only a hung test waits this long.
TIMEOUT = 120

# Work is measured in CPU time, so that a busy machine takes as many samples.
PRELUDE = """\
import os, sys, time

def burn(seconds=0.1, work=lambda: sum(range(2000))):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(10):
            work()

def wait_for(condition):
    while not condition():
        time.sleep(0.01)

def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\\n")

"""
SPIN_IN_C = """
static volatile unsigned long total;

__attribute__((noinline)) static void churn(void)
{
    for (unsigned long i = 0; i < 100000; i++) {
        total += i;
    }
}

void spin(void)
{
    /* Use the frame pointer's register, as optimised code does. */
#if defined(__x86_64__)
    __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#else
    __asm__ volatile("mov x29, xzr" ::: "x29");
#endif
    churn();
    total++;
}
"""


class Stacks(Counter):
    """Folded stacks: how often each tuple of labels was sampled."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in text.splitlines():
            frames, _, count = line.rpartition(" ")
            stacks[tuple(frames.split(";"))] += int(count)
        return stacks

    def through(self, *functions):
        """Keep the stacks that have these functions, in this order."""

        def passes(stack):
            names = (label.partition(" (")[0] for label in stack)
            return all(function in names for function in functions)

        return Stacks({s: count for s, count in self.items() if passes(s)})

    def share(self, *functions):
        return self.through(*functions).total() / self.total()

    def mentioning(self, text):
        return Stacks({s: n for s, n in self.items() if text in ";".join(s)})


def environment(**more):
    ours = {
        k: v
        for k, v in os.environ.items()
        if "PERF" not in k and k != "PYTHONUNBUFFERED"
    }
    return ours | {"PYTHONUTF8": "1"} | more


def clock_event():
    """Options that make plain perf sample what this user may."""
    if try_sampling(kernel=True):
        return ["-e", "cpu-clock:u", "--user-callchains"]
    return ["-e", "cpu-clock"]


def run(command, **options):
    options.setdefault("env", environment())
    options.setdefault("encoding", "utf-8")
    return subprocess.run(
        command, capture_output=True, timeout=TIMEOUT, **options
    )


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("timed out")
        time.sleep(0.01)


def remove_names(pid):
    for backend in BACKENDS:
        Path(path_of(backend, pid)).unlink(missing_ok=True)


def without_privileges():
    """Return a prefix that takes root's capabilities from a command."""
    if os.geteuid():
        return []
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def unshared(*options):
    as_root = ["--user", "--map-root-user"] if os.geteuid() else []
    return ["unshare", *as_root, *options]


# Each runs a command as one kind of user.
USERS = {"this user": [], "no privileges": without_privileges()}


def with_read_only_tmp():
    code = 'mount -R /tmp /tmp; mount -o remount,bind,ro /tmp; exec "$@"'
    return [*unshared("--mount"), "sh", "-ec", code, "-"]


class Case(unittest.TestCase):
    """Each test works in a folder with an awkward name."""

    def setUp(self):
        # Children must not inherit a signal that our own parent ignores.
        for number in signal.SIGINT, signal.SIGHUP, signal.SIGQUIT:
            if signal.getsignal(number) == signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
                self.addCleanup(signal.signal, number, signal.SIG_IGN)
        self.folder = Path(tempfile.mkdtemp(prefix="perfprof (é 名) "))
        self.addCleanup(shutil.rmtree, self.folder)
        self.output = self.folder / "out.folded"

    def script(self, source, name="work.py"):
        path = self.folder / name
        path.write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
        return path

    def library(self, *flags, source=SPIN_IN_C, name="libspin.so"):
        """Build a library, by default with a spin() without frame pointer."""
        path = self.folder / name
        command = ["cc", "-O1", "-fomit-frame-pointer", "-shared", "-fPIC"]
        command += [*flags, "-xc", "-", "-o", path]
        run(command, input=source, check=True)
        return path

    def perfprof(self, *arguments, status=0, prefix=(), **options):
        command = [*prefix, *PERFPROF, *arguments]
        result = run(command, cwd=self.folder, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def start(self, command, **options):
        """Start a process that is killed, if need be, when the test ends."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment(),
            encoding="utf-8",
            **pipes | options,
        )
        self.addCleanup(remove_names, process.pid)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def stacks(self):
        return Stacks.parse(self.output.read_text(encoding="utf-8"))

    def record(self, source, *options, **more):
        """Profile some source code; return its stacks."""
        script = self.script(source)
        self.result = self.perfprof(
            "record", "-o", self.output, *options, script, **more
        )
        return self.stacks()

    def assert_no_notes(self, printed):
        self.assertNotRegex(printed, r"of the profile|dropped|could not|Still")

    def assert_sampled(self, stacks, *functions, least=10):
        count = stacks.through(*functions).total()
        self.assertGreaterEqual(count, least, (functions, stacks))

    def assert_share(self, part, whole, least):
        self.assertGreater(whole.total(), 10)
        self.assertGreaterEqual(
            part.total() / whole.total(), least, whole - part
        )

    def assert_refused(self, arguments, message, status=1, **options):
        """A failure names its cause and leaves an earlier result alone."""
        self.output.write_text("earlier 1\n")
        before = set(self.folder.iterdir())
        command, *rest = arguments
        result = self.perfprof(
            command, "-o", self.output, *rest, status=status, **options
        )
        self.assertRegex(result.stderr, message)
        self.assertNotIn("Traceback", result.stderr)
        self.assertEqual(self.output.read_text(), "earlier 1\n")
        self.assertEqual(set(self.folder.iterdir()), before)
        return result
