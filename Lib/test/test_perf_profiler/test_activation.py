"""The switches and the sys functions."""

import sys
import sysconfig

from test.perf_support.case import BACKENDS, PerfCase, for_both_backends
from test.perf_support.formats import read_entries


class SwitchTest(PerfCase):
    def backends_with(self, *options, **variables):
        program = "import sys; print(sys.is_stack_trampoline_active())"
        command = [sys.executable, "-S", *options, "-c", program]
        process = self.execute(command, **variables)
        used = self.backends_of(process.pid)
        self.assertEqual((process.out, process.err), (f"{bool(used)}\n", ""))
        return used

    def test_each_switch(self):
        self.assertEqual(self.backends_with(), [])
        self.assertEqual(self.backends_with("-Xperf"), ["perf"])
        self.assertEqual(self.backends_with("-Xperf_jit"), ["perf_jit"])
        self.assertEqual(self.backends_with(PYTHONPERFSUPPORT="1"), ["perf"])
        self.assertEqual(
            self.backends_with(PYTHON_PERF_JIT_SUPPORT="1"), ["perf_jit"]
        )

    def test_environment_can_be_ignored(self):
        both = {"PYTHONPERFSUPPORT": "1", "PYTHON_PERF_JIT_SUPPORT": "1"}
        self.assertEqual(self.backends_with("-E", **both), [])
        self.assertEqual(self.backends_with("-I", **both), [])

    def test_help(self):
        options = self.execute([sys.executable, "--help-xoptions"]).out
        self.assertIn("-X perf:", options)
        self.assertIn("-X perf_jit:", options)
        variables = self.execute([sys.executable, "--help-env"]).out
        self.assertIn("PYTHONPERFSUPPORT", variables)
        self.assertIn("PYTHON_PERF_JIT_SUPPORT", variables)

    def test_build_configuration(self):
        self.assertEqual(
            sysconfig.get_config_var("PY_HAVE_PERF_TRAMPOLINE"), 1
        )
        self.assertIn(
            "-fno-omit-frame-pointer", sysconfig.get_config_var("CFLAGS")
        )
        self.assertRegex(sys.cpython_perf_version, r"^\d+\.\d+\.\d+$")
        self.run_quietly("import ctypes, ssl, zlib")

    def test_bad_backend(self):
        with self.assertRaisesRegex(ValueError, "^invalid backend: gdb$"):
            sys.activate_stack_trampoline("gdb")
        with self.assertRaises(TypeError):
            sys.activate_stack_trampoline(1)

    def test_changing_backend_names_what_ran_before(self):
        pid = self.run_quietly("""
            def first():
                pass
            def second():
                pass
            first()
            sys.activate_stack_trampoline("perf_jit")
            second()
            sys.activate_stack_trampoline("perf")
            check()
            sys.activate_stack_trampoline("perf_jit")
            os._exit(0)
        """).pid
        in_map, in_dump = (read_entries(b, pid) for b in BACKENDS)
        self.assertEqual([e[:3] for e in in_map], [e[:3] for e in in_dump[1:]])
        sources = {entry.name: (entry.file, entry.line) for entry in in_dump}
        self.assertEqual(sources[self.name("first")], (self.script, 2))
        self.assertEqual(sources[self.name("second")], (self.script, 4))

    def test_jitdump_tells_lambdas_apart(self):
        self.backend = "perf_jit"
        pid = self.run_quietly("(lambda: 1)()\n(lambda: 2)()").pid
        entries = read_entries(self.backend, pid)
        lines = [e.line for e in entries if e.name == self.name("<lambda>")]
        self.assertEqual(lines, [2, 3])


@for_both_backends
class MidRunTest(PerfCase):
    def test_running_frames_and_hot_code(self):
        program = """
            def hot(call):
                return call()
            def outer():
                for _ in range(1000):
                    hot(int)
                assert activate() is None
                print([hot(shown), descend(600, check)])
            outer()
        """
        self.assertEqual(
            self.evaluate(program, on=False),
            [["hot", "outer", "<module>"], 603],
        )

    def test_suspended_loop_follows_when_it_resumes(self):
        program = """
            class Lazy:
                def __getattr__(self, name):
                    activate()
                    return shown()
            def outer():
                print([Lazy().anything, shown()])
            outer()
        """
        self.assertEqual(
            self.evaluate(program, on=False),
            [["Lazy.__getattr__"], ["outer", "<module>"]],
        )

    def test_deactivation(self):
        process = self.run_quietly("""
            def never_named():
                return shown()
            def outer():
                shown()
                assert sys.deactivate_stack_trampoline() is None
                assert sys.deactivate_stack_trampoline() is None
                assert sys.is_stack_trampoline_active() is False
                assert never_named() == []
                activate()
                assert sys.is_stack_trampoline_active() is True
                check()
            outer()
        """)
        self.assertNotIn(self.name("never_named"), self.names(process.pid))

    def test_name_is_on_disk_before_the_function_runs(self):
        self.run_quietly("""
            def first_thing():
                with open(path, "rb") as file:
                    assert b"py::first_thing:" in file.read()
            path = own_path()
            first_thing()
        """)

    def test_tracing_sees_the_same_events(self):
        """A loop that hands over neither repeats nor skips an instruction."""
        program = """
            from test.perf_support.call_kinds import KINDS
            events = []
            def tracer(frame, event, argument):
                frame.f_trace_opcodes = True
                events.append((frame.f_lasti, frame.f_lineno, event))
                if len(events) % 7 == 0:
                    SWITCHES[len(events) % 3]()
                return tracer
            body = 99 * "  i += 1\\n"  # so that the jump has an EXTENDED_ARG
            exec("def long_jump():\\n for i in range(30):\\n" + body)
            sys.settrace(tracer)
            for kind in KINDS:
                kind(int)
            long_jump()
            sys.settrace(None)
            print(events)
        """
        off = "sys.deactivate_stack_trampoline"
        traces = [
            self.evaluate(program.replace("SWITCHES", switches), on=False)
            for switches in ("[int, int, int]", f"[activate, {off}, activate]")
        ]
        self.assertGreater(len(traces[0]), 10000)
        self.assertTrue(traces[0] == traces[1])
