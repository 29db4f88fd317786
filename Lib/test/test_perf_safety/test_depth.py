"""Deep stacks and small ones."""

import sys

from test.perf_support.case import HAS_ASAN, PerfCase, tool

# Recurses through C in a thread whose stack that fills to 90% when off.
THROUGH_C = """
    def through_c(depth, call):
        found = []
        def down(depth):
            if depth:
                next(map(down, [depth - 1]))
            else:
                found.append(call())
        down(depth)
        return found[0]
    def used():
        top = _testperf.stack_pointer()
        return top - through_c(depth, _testperf.stack_pointer)

    _testperf.set_evaluator(EVALUATOR)
    depth = 80 if hasattr(sys, "gettotalrefcount") else 400
    off = used()
    size = int(off / 0.9) // 4096 * 4096 + 16384
    activate()
    def work():
        through_c(depth // 8, check)
        return (used() - off) / size, through_c(depth, shown)[0]
    print(in_thread(work, stack_size=size))
"""


class DepthTest(PerfCase):
    def test_a_million_deep_and_all_the_way_back(self):
        fewest, extra_stack = self.evaluate("""
            sys.setrecursionlimit(1_100_000)
            counts, pointers = [], []
            def look(depth):
                if depth % 9973 == 0 or depth in range(4000, 4400, 7):
                    counts.append(check())
                    pointers.append(_testperf.stack_pointer())
            def down(depth):
                look(depth)
                if depth < 1_000_000:
                    down(depth + 1)
                look(depth)
            down(200)
            check()
            print((min(counts), _testperf.stack_pointer() - min(pointers)))
        """)
        self.assertGreater(fewest, 127)
        self.assertLessEqual(extra_stack, 66 * 1024)

    def test_recursion_error_comes_at_the_same_depth(self):
        program = """
            def down():
                try:
                    return down() + 1
                except RecursionError:
                    return 0
            class Nested:
                def __init__(self):
                    depths[-1] += 1
                    Nested()
            depths = [down(), 0]
            try:
                Nested()
            except RecursionError:
                print(depths)
        """
        self.assertEqual(
            self.evaluate(program), self.evaluate(program, on=False)
        )

    def test_unwinding_and_yielding_from_far_down(self):
        self.run_quietly("""
            sys.setrecursionlimit(50_000)
            def fall(depth):
                try:
                    fall(depth + 1) if depth < 20_000 else 1 / 0
                finally:
                    if depth % 997 == 0:
                        assert check() >= min(depth, 127)
            try:
                fall(0)
            except ZeroDivisionError:
                check()

            class Nested:
                def __init__(self, depth):
                    if depth:
                        Nested(depth - 1)
                    if depth % 97 == 0:
                        check()
            # 3.11, and 3.13 without the GIL, recurse in C for these two.
            inlined = sys.version_info >= (3, 13) and "t" not in sys.abiflags
            depth = 6000 if inlined else 500
            Nested(depth)
            def chain(depth):
                if depth:
                    yield from chain(depth - 1)
                else:
                    yield check()
                    yield check()
            for _ in chain(depth):
                check()
        """)

    def test_900_deep_in_a_small_thread(self):
        shown, extra_stack = self.evaluate("""
            def work():
                top = _testperf.stack_pointer()
                return descend(
                    900, lambda: (check(), top - _testperf.stack_pointer()))
            print(in_thread(work, stack_size=128 * 1024))
        """)
        self.assertGreater(shown, 64)
        self.assertLessEqual(extra_stack, 128 * 1024 // 16)

    def test_no_frame_is_omitted_wherever_the_outermost_loop_starts(self):
        counts = self.evaluate("""
            import _thread, queue
            counts = queue.SimpleQueue()
            def work():
                counts.put(descend(100, check))
            _thread.start_new_thread(_testperf.call_up_the_stack, (work,))
            print([counts.get(timeout=60) for _ in range(64)])
        """)
        self.assertGreater(min(counts), 100)

    def test_recursion_through_c_takes_a_capped_share(self):
        for evaluator in "False", "True":
            with self.subTest(evaluator=evaluator):
                program = THROUGH_C.replace("EVALUATOR", evaluator)
                share, deepest = self.evaluate(program, on=False)
                self.assertLess(share, 1 / 16)
                # Frames without a record are not blamed on one that has.
                self.assertEqual(deepest, "<frames omitted>")

    def test_throwing_down_a_long_chain_takes_a_capped_share(self):
        program = """
            def chain(depth):
                try:
                    yield from chain(depth - 1) if depth else [0]
                except KeyError:
                    pass
                finally:
                    if not depth:
                        bottom.append(_testperf.stack_pointer())
                        if sys.is_stack_trampoline_active():
                            check()
            def work():
                generator = chain(DEPTH)
                next(generator)
                try:
                    generator.throw(KeyError())
                except StopIteration:
                    return _testperf.stack_pointer() - bottom[0]
            bottom = []
            # 3.11 recurses in C to resume a chain, too.
            DEPTH = 700 if sys.version_info >= (3, 13) else 130
            print(in_thread(work, stack_size=128 * 1024))
        """
        extra = self.evaluate(program) - self.evaluate(program, on=False)
        self.assertLessEqual(extra, 128 * 1024 // 16)

    def test_a_thousand_calls_through_c_are_named_on_8_mib(self):
        shown = self.evaluate("""
            sys.setrecursionlimit(9000)
            def down(depth):
                if depth:
                    sorted([depth - 1], key=down)
                else:
                    print(check())
            in_thread(lambda: down(1000), stack_size=8 << 20)
        """)
        self.assertGreater(shown, 1000)

    def test_each_thread_has_its_own_bounds_after_the_limit_is_raised(self):
        command = self.python("""
            import resource
            hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
            resource.setrlimit(resource.RLIMIT_STACK, (hard, hard))
            # Ballast puts the later threads far below the first one's stack.
            ballast = bytes(600 << 20)
            print(in_thread(lambda: descend(300, check), stack_size=8 << 20))
        """)
        process = self.execute([tool("setarch"), "-R", *command])
        self.assertGreater(int(process.out), 300)

    def test_the_eval_loop_has_a_small_native_frame(self):
        per_call = self.evaluate(
            """
            class Down:
                def __add__(self, depth):
                    if depth:
                        return self + (depth - 1)
                    return _testperf.stack_pointer()
            print(((Down() + 0) - (Down() + 100)) // 100)
            """,
            on=False,
        )
        # That counts the frames of the operator's slot as well.
        if not hasattr(sys, "gettotalrefcount") and not HAS_ASAN:
            self.assertLess(per_call, 1024)

    def test_recursion_through_c_ends_in_an_error_and_not_a_crash(self):
        program = """
            is_counted = sys.version_info >= (3, 13)
            sys.setrecursionlimit(10**6 if is_counted else 9000)
            class Down:
                def __add__(self, depth):
                    try:
                        return self + (depth + 1)
                    except RecursionError:
                        return depth
            print(Down() + 0)
        """
        depth = self.evaluate(program)
        self.assertEqual(depth, self.evaluate(program, on=False))
        if not hasattr(sys, "gettotalrefcount") and not HAS_ASAN:
            self.assertGreater(depth, 4400)

    # ASan swells native frames, and CPython then recurses less deeply in C.
    if HAS_ASAN:
        del test_a_thousand_calls_through_c_are_named_on_8_mib
        del test_recursion_through_c_takes_a_capped_share
        del test_throwing_down_a_long_chain_takes_a_capped_share
