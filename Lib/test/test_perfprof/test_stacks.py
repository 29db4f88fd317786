"""Whole stacks by default, honest gaps otherwise, and the three views."""

import re

from perfprof import permissions
from test.perf_support.case import NEWER_PERF, tool

from . import support
from .support import Case

MIXED = """
    import json, zlib
    DATA = [{"id": n, "name": str(n * n)} for n in range(300)]
    TEXT = json.dumps(DATA).encode()
    def encode(): json.loads(json.dumps(DATA))
    def squeeze(): zlib.compress(TEXT, 9)
    def count(): return [n * n for n in range(500)]
    def main():
        for work in (encode, squeeze, count):
            burn(0.4, work)
    main()
"""
IN_LIBRARY = """
    import ctypes
    def native(): burn(0.15, ctypes.CDLL("./libspin.so").spin)
    def plain(): burn()
    native(); plain()
"""
DEEP = """
    def through_c(depth):
        return sum(map(through_c, [depth - 1])) if depth else burn() or 0
    def inlined(depth):
        return inlined(depth - 1) if depth else burn()
"""
SMALL_THREAD = """
    import threading
    sys.setrecursionlimit(9999)
    threading.stack_size(128 << 10)
    threading.Thread(target=inlined, args=[9000]).start()
"""
THROUGH_C = """
    import zlib
    def key(n): burn(0.3, lambda: zlib.compress(os.urandom(30000)))
    def outer(): sorted([1], key=key)
    outer()
"""


class CallersTest(Case):
    def test_python_json_and_zlib_keep_their_callers(self):
        for perf in ("perf", tool(NEWER_PERF)):
            with self.subTest(perf):
                stacks = self.record(MIXED, "--perf", perf)
                self.assert_share(stacks.through("<module>"), stacks, 0.95)
                in_zlib = stacks.mentioning("libz.")
                called = in_zlib.through("<module>", "main", "burn", "squeeze")
                self.assert_share(called, in_zlib, 0.95)
                self.assert_sampled(stacks, "encode", "JSONEncoder.encode")

    def test_samples_in_epilogues_keep_their_callers(self):
        # Short C functions spend much of their time there.
        stacks = self.record("burn(0.4, lambda: hash(str(9**9)))", "-F", "4k")
        self.assertGreater(stacks.total(), 500)
        self.assertLessEqual(stacks.mentioning("[callers lost").total(), 1)

    def test_a_library_without_frame_pointers(self):
        self.library()
        stacks = self.record(IN_LIBRARY)
        inside = stacks.through("churn")
        whole = inside.through("<module>", "native", "burn", "spin", "churn")
        self.assert_share(whole, inside, 1)

    def test_frame_pointer_mode_names_the_library_at_fault(self):
        self.library()
        stacks = self.record(IN_LIBRARY, "--call-graph", "fp")
        self.assert_sampled(stacks, "<module>", "plain", "burn")
        self.assertFalse(stacks.mentioning("rampoline"))
        self.assert_lost_in_library(stacks, "lacks frame pointers")

    def test_a_library_without_unwinding_tables(self):
        self.library("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
        stacks = self.record(IN_LIBRARY)
        self.assert_lost_in_library(stacks, "has no unwinding tables")

    def assert_lost_in_library(self, stacks, cause):
        inside = stacks.through("churn")
        lost = stacks.through("[callers lost in libspin.so]")
        self.assert_share(lost & inside, inside, 1)
        self.assertRegex(
            self.result.stderr,
            rf"{lost.total()} of {stacks.total()} samples \(.*\) lost their "
            rf"callers in libspin.so, which {cause}",
        )

    def test_a_deep_python_stack_is_whole(self):
        stacks = self.record(DEEP + "    inlined(300)")
        self.assert_sampled(stacks, "<module>", *["inlined"] * 301, "burn")

    def test_frames_that_the_runtime_omits_are_counted(self):
        stacks = self.record(DEEP + SMALL_THREAD)
        self.assert_sampled(stacks, "[Python frames omitted]", "burn")
        self.assertIn("stack had no room", self.result.stderr)

    def test_stacks_that_are_cut_short_are_counted(self):
        for options, remedy in (
            (["--stack-size", "8K"], "Raise --stack-size"),
            (["--call-graph", "fp"], "perf_event_max_stack"),
        ):
            with self.subTest(options):
                stacks = self.record(DEEP + "    through_c(150)", *options)
                deep = stacks.through("through_c", "burn")
                cut = deep.through("[stack cut short]", "through_c")
                self.assert_share(cut, deep, 1)
                self.assertRegex(self.result.stderr, f"too deep.*{remedy}")

    def test_samples_that_the_kernel_dropped_are_counted(self):
        self.record(
            """
            import signal
            from perfprof import procfs
            (perf,) = [
                pid for pid in procfs.families([os.getppid()])
                if "--no-buffering" in open(f"/proc/{pid}/cmdline").read()
            ]
            # The kernel owns up with the next event in that CPU's buffer.
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            os.kill(perf, signal.SIGSTOP)
            burn(0.4)
            os.kill(perf, signal.SIGCONT)
            burn(0.2)
        """,
            "-F",
            "2k",
        )
        self.assertRegex(
            self.result.stderr, r"kernel dropped [\d,]{3,} events"
        )

    def test_frames_that_ran_unprofiled_are_not_passed_off_as_others(self):
        stacks = self.record("""
            import subprocess
            code = "for _ in range(3000): sum(range(5000))"
            subprocess.run([sys.executable, "-I", "-c", code])
        """)
        summing = stacks.through("builtin_sum")
        marked = summing.through("[unnamed Python frames]", "builtin_sum")
        self.assert_share(marked, summing, 1)
        self.assertIn("profiling was off", self.result.stderr)


class ViewsTest(Case):
    def test_the_default_folds_plumbing_away(self):
        stacks = self.record(THROUGH_C)
        working = stacks.through("deflate")
        self.assertGreater(working.total(), 10)
        expected = ["<module>", "outer", "key", "burn"]
        expected += ["key.<locals>.<lambda>", "zlib_compress"]
        for stack in working:
            names = [label.partition(" (")[0] for label in stack[:6]]
            self.assertEqual(names, expected)
        if permissions.try_sampling(kernel=True):
            self.assertIn("kernel was not sampled", self.result.stderr)
        else:
            in_kernel = stacks.mentioning("getrandom_[k]")
            self.assert_sampled(in_kernel, "key", "os_urandom", least=3)

    def test_everything(self):
        stacks = self.record(THROUGH_C, "--view", "all")
        loop = "_PyEval_EvalFrameDefault"
        self.assert_sampled(
            stacks,
            *("Py_BytesMain", "<module>", "outer", "_PyPerf_Trampoline", loop),
            *("builtin_sorted", "key", "burn", loop, "zlib_compress"),
        )

    def test_python_alone(self):
        stacks = self.record(THROUGH_C, "--view", "python")
        self.assert_sampled(stacks, "<module>", "outer", "key", "burn")
        for label in {label for stack in stacks for label in stack}:
            self.assertTrue(re.search(r"(\.py|>)\)$|^\[", label), label)

    def test_without_privileges(self):
        stacks = self.record(
            THROUGH_C,
            prefix=support.without_privileges(),
        )
        self.assert_sampled(stacks, "<module>", "outer", "key", "burn")
        self.assertNotIn("dropped", self.result.stderr)
