"""Debuggers and exceptions see real frames only; bpftrace sees Python's."""

import itertools
import operator
import os
import sys
import sysconfig

from test.perf_support.case import PerfCase, for_both_backends, tool

LIBRARY = r"""
#include <Python.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdexcept>

struct Guard {
    ~Guard() { dprintf(1, "destroyed\n"); }
};

static void *guarded(void *function) {
    Guard guard;
    PyGILState_Ensure();
    return PyObject_CallNoArgs((PyObject *)function);
}

extern "C" {
void raise_error() { throw std::runtime_error("caught"); }

void catch_around(PyObject *function) {
    try {
        PyObject_CallNoArgs(function);
    } catch (const std::exception &error) {
        dprintf(1, "%s\n", error.what());
        _exit(0);
    }
}

void run_guarded_thread(PyObject *function) {
    pthread_t thread;
    pthread_create(&thread, NULL, guarded, function);
    pthread_join(thread, NULL);
    _exit(0);
}

void print_backtrace() {
    void *frames[200];
    backtrace_symbols_fd(frames, backtrace(frames, 200), 1);
}
}
"""

# 40 Python frames in several loops: one adopted, one grown, one in a throw.
NESTED = """
    def catcher(call):
        try:
            yield
        finally:
            descend(36, call)
    def relay(call):
        yield from catcher(call)
    def nested(call):
        generator = relay(call)
        next(generator)
        sorted([KeyError()], key=lambda error: generator.throw(error))
    activate()
"""


@for_both_backends
class UnwinderTest(PerfCase):
    def with_library(self, source):
        with open(f"{self.folder}/library.cc", "w") as file:
            file.write(LIBRARY)
        includes = [
            sysconfig.get_path("include"),
            os.path.dirname(sysconfig.get_config_h_filename()),
        ]
        self.execute(
            [tool("g++"), "-shared", "-fPIC", "-o", "library.so", "library.cc"]
            + [f"-I{folder}" for folder in includes]
        )
        load = """
    import ctypes
    library = ctypes.PyDLL("./library.so")
    unlocked = ctypes.CDLL("./library.so")
    """
        return self.run_quietly(NESTED + load + source, on=False).out

    def waiting_program(self, *options):
        source = NESTED + "    nested(announce_and_wait)"
        command = self.python(source, *options, on=False)
        return self.announced_pid(self.start(command))

    def test_cxx_exception(self):
        output = self.with_library(
            "library.catch_around("
            "ctypes.py_object(lambda: nested(library.raise_error)))"
        )
        self.assertEqual(output, "caught\n")

    def test_pthread_exit_runs_outer_destructors(self):
        output = self.with_library(
            "unlocked.run_guarded_thread("
            "ctypes.py_object(lambda: nested(unlocked.pthread_exit)))"
        )
        self.assertEqual(output, "destroyed\n")

    def test_backtrace(self):
        output = self.with_library(
            "nested(lambda: (library.print_backtrace(), os._exit(0)))"
        )
        self.assertIn("__libc_start_main", output)
        for line in output.splitlines():
            self.assertRegex(line, r"^\S+\(.*\) ?\[0x")  # in some file

    def check_gdb(self, *options):
        script = f"{os.path.realpath(sys.executable)}-gdb.py"
        output = self.execute(
            [
                *(
                    tool("gdb"),
                    "-nx",
                    "-batch",
                    f"-p={self.waiting_program(*options)}",
                ),
                *("-ex", "bt -frame-arguments none", "-ex", "echo ===\\n"),
                *("-ex", f"source {script}", "-ex", "py-bt"),
            ],
            DEBUGINFOD_URLS="",
        ).out
        native, _, python = output.partition("===")
        self.assertIn("_PyPerf_Trampoline", native)
        self.assertRegex(native, r" (main|Py_BytesMain) \(")
        self.assertRegex(native.splitlines()[-1], r" in (main|_start) ")
        # The C library's own functions may have no symbols.
        self.assertNotRegex(native, r"\?\? \(\)(?! from \S+/libc\.so)")
        self.assertEqual(python.count(", in descend\n"), 36)
        self.assertEqual(python.count(", in nested\n"), 1)
        self.assertEqual(python.count(", in <module>\n"), 1)

    def test_gdb(self):
        self.check_gdb()

    def test_gdb_with_lines(self):
        self.check_gdb("-X", "perf_lines")

    def test_eu_stack(self):
        output = self.execute(
            [tool("eu-stack"), "-p", str(self.waiting_program())],
            DEBUGINFOD_URLS="",
        ).out
        frames = [line.split()[2:] for line in output.splitlines()[2:]]
        self.assertIn(["_PyPerf_Trampoline"], frames)
        # The C library's own functions, at both ends, may have no symbols.
        named = list(itertools.dropwhile(operator.not_, frames))
        self.assertNotIn([], named[:-3])
        self.assertEqual(frames[-1], ["_start"])


class BpftraceTest(PerfCase):
    features = ("-X", "perf_lines")

    def test_ustack(self):
        pid = self.announced_pid(
            self.start(
                self.python("""
                    def handle():
                        spin(60)
                    def serve():
                        print(os.getpid(), flush=True)
                        handle()
                    serve()
                """)
            )
        )
        program = (
            f'profile:hz:99 /pid == {pid}/ {{ printf("%s\\n", ustack); '
            "@samples++; if (@samples > 20) { exit(); } }"
        )
        output = self.execute([tool("bpftrace"), "-e", program]).out
        stacks = [
            [line.split(":")[2] for line in stack.split() if "py::" in line]
            for stack in output.split("\n\n")
        ]
        expected = ["spin", "handle", "serve", "<module>"]
        self.assertGreater(stacks.count(expected), 10, output[:2000])
        with open(self.script) as file:
            line = file.read().splitlines().index("    handle()") + 1
        self.assertIn(f"py::serve:{self.script}:{line}+", output)
