"""A file that is cleaned away, or shared, under a process that lives on."""

import fcntl
import os
import time

from test.perf_support.case import for_both_backends, tool
from test.perf_support.formats import path_of
from test.perf_support.shell import ShellCase

# Each keeps working, and runs no function that it has not run before.
WORK = {
    "a bare loop": "while True: pass",
    "recursion": "fibonacci(99)",
    "long calls to C": "while True: sum(range(500_000))",
    "callbacks": "max(map(nothing, itertools.repeat(0)))",
    "mostly sleep": "while True: time.sleep(0.5)",
}
SERVICE = """
    import itertools, time
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
    def nothing(value): return value
    fibonacci(25), nothing(0)
    print(os.getpid(), flush=True)
    WORK
"""


@for_both_backends
class RepairTest(ShellCase):
    def test_a_working_process_has_its_file_back_within_ten_seconds(self):
        pids = {}
        for label, work in WORK.items():
            program = self.start(self.python(SERVICE.replace("WORK", work)))
            pids[label] = self.announced_pid(program)
        names = {label: self.names(pid) for label, pid in pids.items()}
        for number, pid in enumerate(pids.values()):
            if number % 2:
                os.truncate(path_of(self.backend, pid), 0)
            else:
                os.unlink(path_of(self.backend, pid))
        deadline = time.monotonic() + 10
        for label, pid in pids.items():
            while not self.has_all(pid, names[label]):
                self.assertLess(time.monotonic(), deadline, label)
                time.sleep(0.1)

    def has_all(self, pid, names):
        try:
            return set(self.names(pid)) >= set(names)
        except Exception:  # gone, or half written
            return False

    def test_cleaners_find_it_locked_until_the_process_ends(self):
        program = self.start(
            self.python("os.closerange(3, 65536); announce_and_wait()")
        )
        with open(path_of(self.backend, self.announced_pid(program))) as file:
            with self.assertRaises(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.finish(program)
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def test_two_live_processes_with_one_pid(self):
        tool("unshare")
        process = self.in_private_tmp("""
            import subprocess, time
            code = '''if True:
                import os, sys
                from test.perf_support.probe import *
                make_function(sys.argv[1])(announce_and_wait)
            '''
            children = []
            for name in "first", "second":
                child = subprocess.Popen(
                    ["unshare", "-pf", "--mount-proc", sys.executable, "-X",
                     BACKEND, "-c", code, name],
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
                assert child.stdout.readline() == "1\\n"
                children.append(child)
                time.sleep(0.3)
            with open(path_of(BACKEND, 1), "rb") as file:
                content = file.read()
            print(b"py::first:" in content, b"py::second:" in content)
            for child in children:
                child.kill()
        """)
        self.assertEqual(process.out, "True True\n")
