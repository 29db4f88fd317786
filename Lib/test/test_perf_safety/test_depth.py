"""Deep stacks and small ones."""

from test.perf_support.case import PerfCase

# Recurses through C in a thread whose stack that fills to 70% when off.
THROUGH_C = """
    def through_c(depth, call):
        found = []
        def down(depth):
            if depth:
                sorted([depth - 1], key=down)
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
    size = int(off / 0.7) // 4096 * 4096
    activate()
    def work():
        through_c(depth // 3, check)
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
        self.assertGreater(shown, 127)
        self.assertLessEqual(extra_stack, 128 * 1024 // 8)

    def test_recursion_through_c_takes_a_capped_share(self):
        for evaluator in "False", "True":
            with self.subTest(evaluator=evaluator):
                program = THROUGH_C.replace("EVALUATOR", evaluator)
                share, deepest = self.evaluate(program, on=False)
                self.assertLess(share, 1 / 5)
                # Frames without a record are not blamed on one that has.
                self.assertEqual(deepest, "<frames omitted>")
