"""Toggling, other evaluators, other interpreters and other threads."""

import os
import sys
import sysconfig

from test.perf_support.case import HAS_ASAN, PerfCase, for_both_backends, tool


@for_both_backends
class TogglingTest(PerfCase):
    def test_a_thousand_times_among_threads_and_dying_code(self):
        process = self.run_quietly(f"""
            import gc, threading
            def churn():
                while True:
                    descend(80, lambda: make_function("churned")(int))
            for _ in range(3):
                threading.Thread(target=churn, daemon=True).start()
            sys.setswitchinterval(1e-4)
            def toggle(times):
                for _ in range(times):
                    sys.deactivate_stack_trampoline()
                    make_function("while_off")(int)
                    activate()
                    activate()
                    make_function("while_on")(int)
                check()
                gc.collect()
                return descriptors(), _testperf.stack_pointer()
            first, last = [descend(200, lambda: toggle(n)) for n in (10, 1000)]
            assert first[0] == last[0]
            assert abs(first[1] - last[1]) < 2048
            # CPython 3.13.5's drop_gil() reads a daemon's freed state at
            # exit, with or without profiling, and ASan objects.
            if {HAS_ASAN}:
                os._exit(0)
        """)
        names = self.names(process.pid)
        for name in "churned", "while_on":
            self.assertEqual(names.count(f"py::{name}:<made>"), 1)
        self.assertEqual(names.count(self.name("toggle")), 1)
        self.assertNotIn("py::while_off:<made>", names)

    def test_threads_never_share_an_address(self):
        """With no GIL, they name functions at the same moment."""
        self.run_quietly("""
            import threading
            barrier = threading.Barrier(4)
            found = {}
            def work(number):
                barrier.wait()
                for i in range(500):
                    for name in f"own_{number}_{i}", f"shared_{i}":
                        found[name, number] = make_function(name)(
                            _testperf.return_addresses)
            threads = [
                threading.Thread(target=work, args=(n,)) for n in range(4)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            assert len(found) == 4000
            for (name, _), addresses in found.items():
                assert short(names_of(addresses)[0]) == name
            made = [name for name in own_names() if name.endswith("<made>")]
            assert len(made) == len(set(made)) == 2500
        """)


class EvaluatorTest(PerfCase):
    def test_both_work_in_either_order(self):
        for order in (
            "activate(); _testperf.set_evaluator(True)",
            "_testperf.set_evaluator(True); activate()",
        ):
            with self.subTest(order):
                self.run_quietly(
                    f"""
                    from test.perf_support.call_trees import exercise
                    exercise_off = lambda: descend(50, int)
                    {order}
                    exercise(7, trees=3, repeats=3)
                    assert _testperf.evaluated() > 1000
                    sys.deactivate_stack_trampoline()
                    before = _testperf.evaluated()
                    exercise_off()
                    assert _testperf.evaluated() == before + 51
                    activate()
                    _testperf.set_evaluator(False)
                    descend(50, check)
                    """,
                    on=False,
                )


class InterpreterTest(PerfCase):
    PROGRAM = """
        inside = '''if True:
            import sys
            from test.perf_support.probe import descend, shown
            assert sys.is_stack_trampoline_active()
            def deep_inside():
                return descend(30, shown)
            assert deep_inside()[:2] == ["deep_inside", "<module>"]
            sys.deactivate_stack_trampoline()
        '''
        for _ in range(3):
            RUN
            assert sys.is_stack_trampoline_active()
            make_function("afterwards")(check)
        assert own_names().count("py::deep_inside:<string>") == 1
    """

    def test_subinterpreter(self):
        run = "import _testcapi as t; assert t.run_in_subinterp(inside) == 0"
        self.run_quietly(self.PROGRAM.replace("RUN", run))

    if sys.version_info >= (3, 13):

        def test_subinterpreter_with_its_own_gil(self):
            run = (
                "import _interpreters as i; one = i.create('isolated'); "
                "error = i.exec(one, inside); i.destroy(one); "
                "assert error is None, error"
            )
            self.run_quietly(self.PROGRAM.replace("RUN", run))

    def test_embedding_and_initialising_again(self):
        build = os.path.dirname(os.path.realpath(sys.executable))
        program = (
            "from test.perf_support.probe import *; descend(40, check); "
            "print(len(descriptors()), len(own_names()))"
        )
        process = self.execute(
            [
                tool(f"{build}/Programs/_testembed"),
                "test_repeated_init_exec",
                program,
            ],
            PYTHONPERFSUPPORT="1",
            PYTHONPATH=os.pathsep.join(filter(None, sys.path)),
            PYTHONHOME=sysconfig.get_config_var("abs_srcdir"),
            LD_LIBRARY_PATH=build,
        )
        rounds = process.out.splitlines()
        self.assertGreater(len(rounds), 2)
        # Later rounds neither open nor name anything.
        self.assertEqual(len(set(rounds[1:])), 1, rounds)
