"""Every frame is on the line that f_lineno gives."""

import collections
import os
import re

from test.perf_support.case import HAS_ASAN, PerfCase, for_both_backends
from test.perf_support.sampling import SamplingCase

from . import test_call_trees

LINES = ("-X", "perf_lines")

# Prints each line's true share of CPU time, as it measured it.
SHARES = """
    import gc, time
    def callee(count):
        for _ in range(count):
            pass
    def work(haystack, clock=time.thread_time):
        t0 = clock()
        callee(10_000)
        t1 = clock()
        callee(25_000)
        t2 = clock()
        found = -1 in haystack
        t3 = clock()
        big = list(map(str, range(3000)))
        t4 = clock()
        big = None
        t5 = clock()
        return t1 - t0, t2 - t1, t3 - t2, t4 - t3, t5 - t4
    haystack = list(range(30_000))
    # Memory to reuse, or the kernel would take time that is not sampled.
    spare = list(map(str, range(99_000)))[::999]
    gc.disable()
    turns, end = [], time.thread_time() + 1.5
    while time.thread_time() < end:
        turns.append(work(haystack))
    spent = list(map(sum, zip(*turns)))
    print({8 + 2 * n: t / sum(spent) for n, t in enumerate(spent)})
"""


class LinedCallTreeTest(test_call_trees.CallTreeTest):
    features = LINES

    def test_switching_at_any_moment(self):
        self.run_quietly(
            """
            import random
            from test.perf_support import call_trees
            chance = random.Random(7)
            def switch_and_check():
                if chance.random() < 0.1:
                    lines = chance.random() < 0.6
                    sys.configure_stack_trampoline(lines=lines)
                check()
            call_trees.check = switch_and_check
            call_trees.exercise(7, trees=10, repeats=4)
            """,
            PERF_TEST_SWITCHING="1",
        )

    def test_hand_overs(self):
        self.run_quietly("""
            sys.setrecursionlimit(9000)
            def down(depth):
                if depth % 2:
                    down(depth + 1)
                elif depth < 6000:
                    down(depth + 1)
                if depth % 101 == 0:
                    check()
            down(0)
        """)


@for_both_backends
class LineTest(PerfCase):
    features = LINES

    def test_code_that_runs_unasked_is_on_the_line_that_caused_it(self):
        count = self.evaluate("""
            import signal
            checks = []
            class Doomed:
                def __del__(self): checks.append(check())
            class Plain:
                def method(self): pass
            class Lazy:
                def __getattr__(self, name):
                    checks.append(check())
                    return int
                def __bool__(self): return bool(checks.append(check()))
            def work(receiver, flag):
                doomed = Doomed()
                len("")
                doomed = None
                len("")
                receiver.method()
                len("")
                if flag:
                    len("")
                Doomed()
            for _ in range(99):
                work(Plain(), True)
            work(Lazy(), Lazy())
            signal.signal(signal.SIGALRM, lambda *_: checks.append(check()))
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            while len(checks) < 203:
                pass
            print(len(checks))
        """)
        self.assertEqual(count, 203)

    def test_the_sys_function_gives_running_frames_their_lines(self):
        self.run_quietly(
            """
            def inner():
                activate()
                before = sys.configure_stack_trampoline(lines=True)
                assert before == {"lines": False, "tasks": False}
                check()
                sys.configure_stack_trampoline(**before)
                spin(0.01)
                places = places_of(_testperf.return_addresses())
                assert [line for _, line in places] == [None, None]
            inner()
            """,
            on=False,
        )

    def test_generated_code_that_repeats_does_not_grow_the_file(self):
        growth = self.evaluate("""
            def churn():
                for _ in range(2000):
                    exec("def f():\\n    return 1\\nf()", {})
                return os.path.getsize(own_path())
            churn()
            print(churn() - churn())
        """)
        self.assertEqual(growth, 0)

    def test_a_function_past_the_limit_keeps_its_name(self):
        place = self.evaluate("""
            body = "    x = call\\n" * 9000
            exec(f"def huge(call):\\n{body}    return call()")
            print(places_of(huge(_testperf.return_addresses))[0])
        """)
        self.assertEqual(place, ("py::huge:<string>", None))

    def test_calls_and_returns_through_a_function_past_the_limit(self):
        places = self.evaluate("""
            body = "    len(())\\n" * 9000
            exec(f"def huge(call):\\n    call()\\n{body}    return call()")
            def inner():
                len(())
                return _testperf.return_addresses()
            def outer():
                for _ in range(50):
                    huge(inner)
                    check()
                return huge(inner)
            first = inner.__code__.co_firstlineno
            places = places_of(outer())[:3]
            print([(short(name), n and n - first) for name, n in places])
        """)
        self.assertEqual(places, [("inner", 2), ("huge", None), ("outer", 7)])

    def test_switching_under_a_call_that_returns_to_no_check(self):
        """An operator's return is no place where a loop looks for a switch."""
        self.run_quietly(
            """
            class Switch:
                def __neg__(self):
                    sys.configure_stack_trampoline(lines=False)
                    work(None)
                    sys.configure_stack_trampoline(lines=True)
            def work(switch):
                if switch:
                    -switch
                    descend(2, check)
                    check()
            for _ in range(50):
                work(Switch())
            """
        )


class SwitchTest(PerfCase):
    def test_options_and_variables(self):
        program = """
            features = sys.configure_stack_trampoline()
            print((sys.is_stack_trampoline_active(), *features.values()))
        """
        for options, variables, expected in (
            (["-Xperf_lines"], {}, (True, True, False)),
            (["-Xperf_tasks=on"], {}, (True, False, True)),
            ([], {"PYTHON_PERF_LINES": '"True"\r'}, (True, True, False)),
            ([], {"PYTHON_PERF_TASKS": "1"}, (True, False, True)),
            (["-Xperf_lines=0"], {"PYTHON_PERF_LINES": "1"}, (False,) * 3),
            (["-Xperf=0"], {"PYTHON_PERF_TASKS": "1"}, (False,) * 3),
            (["-E"], {"PYTHON_PERF_LINES": "1"}, (False,) * 3),
        ):
            with self.subTest(options=options, variables=variables):
                found = self.evaluate(program, *options, on=False, **variables)
                self.assertEqual(found, expected)

    def test_workers_inherit_the_options(self):
        arguments = self.evaluate(
            "import subprocess; "
            "print(subprocess._args_from_interpreter_flags())",
            *("-Xperf_lines", "-Xperf_tasks=1"),
            on=False,
        )
        self.assertEqual(
            arguments[-4:], ["-X", "perf_lines", "-X", "perf_tasks=1"]
        )

    def test_generated_functions_are_named_after_their_owner(self):
        names = self.evaluate("""
            from dataclasses import dataclass, field
            @dataclass
            class Order:
                caller: str = field(default_factory=lambda: shown()[1])
            @dataclass
            class Invoice:
                caller: str = field(default_factory=lambda: shown()[1])
            exec('''if True:
                import functools
                def decorate(function):
                    return functools.wraps(function)(lambda: shown()[0])
            ''')
            print([Order().caller, Invoice().caller, decorate(int)()])
        """)
        self.assertEqual(
            names,
            [
                "Order.__init__",
                "Invoice.__init__",
                "decorate.<locals>.<lambda>",
            ],
        )


class SampledLineTest(SamplingCase):
    features = LINES
    frequency = 2999

    def test_lines_get_their_true_shares(self):
        process = self.execute(self.recorder("--", *self.python(SHARES)))
        counts = collections.Counter(
            int(symbol.rpartition(":")[2])
            for sample in self.samples()
            for symbol in sample.symbols
            if symbol.startswith("py::work:")
        )
        shares = eval(process.out)
        # It allocates in the C library, where perf may lose the callers.
        del shares[14], counts[14]
        for line, share in shares.items():
            self.assertAlmostEqual(
                counts[line] / counts.total(),
                share / sum(shares.values()),
                delta=0.03,
                msg=counts,
            )

    # Every line allocates in ASan's library, where perf loses the callers.
    if HAS_ASAN:
        del test_lines_get_their_true_shares

    def test_a_generator_resumes_on_its_own_line(self):
        samples = self.record("""
            def numbers(ticks=(None,) * 5000):
                while True:
                    for _ in ticks: yield
            import time
            source, end = numbers(), time.thread_time() + 0.5
            while time.thread_time() < end:
                for _ in zip(range(5000), source): pass
        """)
        lines = collections.Counter(
            symbol.rpartition(":")[2]
            for sample in samples
            for symbol in sample.symbols
            if symbol.startswith("py::numbers:")
        )
        self.assertGreater(lines["4"], 0.97 * lines.total(), lines)

    def test_running_frames_leave_the_lines_loop_and_come_back(self):
        samples = self.record("""
            import math, time
            configure = sys.configure_stack_trampoline
            for switch, work, argument in (
                (int, math.factorial, 500),
                (lambda: configure(lines=False), math.isqrt, 7**2000),
                (lambda: configure(lines=True), math.fsum, [0.1] * 2000),
                (sys.deactivate_stack_trampoline, math.prod, [1] * 2000),
            ):
                switch()
                end = time.thread_time() + 0.1
                while time.thread_time() < end:
                    work(argument)
        """)
        loops = collections.defaultdict(set)
        for sample in samples:
            callers = " ".join(sample.symbols)
            if found := re.search(
                r"math_(\w+).*? _PyEval_EvalFrameDefault(\.lines|)", callers
            ):
                loops[found[1]].add(found[2])
        self.assertEqual(
            [loops[name] for name in ("factorial", "isqrt", "fsum", "prod")],
            [{".lines"}, {""}, {".lines"}, {""}],
        )


class JitdumpSourceLineTest(SamplingCase):
    backend = "perf_jit"
    features = LINES

    def test_perf_finds_the_call_site(self):
        self.record("""
            def work():
                spin()
                spin()
            work()
        """)
        text = self.script_output("ip,sym,srcline")
        for line in 3, 4, 5:
            place = f"{os.path.basename(self.script)}:{line}\n"
            self.assertGreater(text.count(place), 10)
