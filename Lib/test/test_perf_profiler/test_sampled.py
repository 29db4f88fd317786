"""What `perf record -g` sees."""

from test.perf_support.case import for_both_backends
from test.perf_support.sampling import SamplingCase

FORKED_WORKER = """
    def worker():
        announce_and_wait()
        spin()
    def serve():
        in_child(worker)
    serve()
"""


@for_both_backends
class SampledTest(SamplingCase):
    def test_python_and_c_frames_are_in_order(self):
        samples = self.record("""
            class Job:
                def key(self, item):
                    spin()
            def order():
                sorted([0], key=Job().key)
            order()
        """)
        self.assertEqual(self.stacks(samples), {"<module> order Job.key"})
        expected = [self.name("Job.key"), "builtin_sorted"]
        expected += [self.name("order"), self.name("<module>"), "Py_BytesMain"]
        found = [
            [symbol for symbol in sample.symbols if symbol in expected]
            for sample in self.spinning(samples)
        ]
        # The last of them leaves no frame if it ends in a tail call.
        self.assertIn(max(found, key=len), (expected, expected[:-1]))

    def test_worker_launched_by_perf(self):
        samples = self.record("""
            def worker():
                make_function("child_only")(spin)
            def serve():
                in_child(worker)
                make_function("parent_only")(spin)
            serve()
        """)
        self.assertEqual(
            self.stacks(samples),
            {
                "<module> serve in_child worker child_only",
                "<module> serve parent_only",
            },
        )

    def test_attach_to_a_forked_worker(self):
        self.assertEqual(
            self.stacks(self.attach(FORKED_WORKER)),
            {"<module> serve in_child worker"},
        )


class MapSampledTest(SamplingCase):
    def test_nothing_is_named_when_off(self):
        samples = self.record("spin()", on=False)
        self.assertGreater(len(samples), 10)
        self.assertEqual([s for s in samples if s.python], [])

    def test_every_kind_of_call(self):
        """The kernel's walk agrees with sys._getframe()."""
        samples = self.record("""
            from test.perf_support.call_kinds import KINDS
            def leaf():
                names, frame = [], sys._getframe()
                while frame:
                    names.insert(0, frame.f_code.co_qualname)
                    frame = frame.f_back
                print(*names, file=log)
                spin(0.015)
            with open("true.txt", "w") as log:
                # In rounds, as a stalled virtual CPU takes no samples.
                for kind in 5 * KINDS:
                    for _ in range(10):
                        kind(int)
                    kind(leaf)
        """)
        with open(f"{self.folder}/true.txt") as file:
            true = set(file.read().splitlines())

        def innermost(stacks):
            # More may not fit in a sample, where each takes six C frames.
            return {tuple(stack.split()[-15:]) for stack in stacks}

        self.assertEqual(innermost(self.stacks(samples)), innermost(true))

    def test_deep_stack_keeps_its_innermost_frames(self):
        samples = self.record("""
            call = spin
            for level in reversed(range(300)):
                template = (lambda inner: lambda: inner())(call)
                template.__code__ = template.__code__.replace(
                    co_qualname=f"level{level}")
                call = template
            call()
        """)
        expected = ["spin"] + [f"level{n}" for n in range(299, -1, -1)]
        deepest = max((s.python for s in self.spinning(samples)), key=len)
        self.assertGreaterEqual(len(deepest), 110)
        for sample in self.spinning(samples):
            self.assertEqual(sample.python, expected[: len(sample.python)])

    def test_activation_names_a_loop_that_makes_no_call(self):
        """The thread only counts; the caller only resumes and counts."""
        samples = self.record(
            """
            import threading, time
            running = True
            def busy():
                while running:
                    pass
            def resumed():
                sorted([0], key=lambda _: activate())
                end, ticks = time.thread_time() + 0.2, [None] * 5000
                while time.thread_time() < end:
                    for _ in ticks:
                        pass
            thread = threading.Thread(target=busy)
            thread.start()
            resumed()
            running = False
            thread.join()
            """,
            on=False,
        )
        stacks = [" ".join(sample.python) for sample in samples]
        self.assertGreater(stacks.count("resumed <module>"), 10)
        self.assertGreater(sum(s.startswith("busy") for s in stacks), 10)

    def test_small_thread(self):
        samples = self.record(
            "in_thread(lambda: descend(900, spin), stack_size=128 * 1024)"
        )
        deepest = max((s.python for s in self.spinning(samples)), key=len)
        self.assertEqual(deepest[:110], ["spin"] + 109 * ["descend"])
