"""Whole stacks by default, honest gaps otherwise, and the three views."""

import os
import re
import sys

from perfprof.capture.events import try_sampling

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
    def plain(): burn(0.2)
    plain(); native()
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
SHORT_THREADS = """
    import threading
    spent = {"request": 0, "housekeeping": 0}
    def work(name, seconds):
        start = time.thread_time()
        burn(seconds, lambda: sum(range(200)))
        spent[name] += time.thread_time() - start
    def request(): work("request", 0.001)
    def housekeeping(): work("housekeeping", 0.4)
    for _ in range(2000):
        thread = threading.Thread(target=request)
        thread.start()
        thread.join()
    housekeeping()
    cpu = time.process_time()
    say(cpu, *(seconds / cpu for seconds in spent.values()))
"""
# A worker's two threads answer each other, and then one of them computes.
RESTLESS = """
    import socket, threading
    near, far = socket.socketpair()
    def serve():
        while True: far.send(far.recv(1))
    def ask(): near.send(b"?"); near.recv(1)
    def talking(): burn(0.4, ask)
    def computing(): burn(1.5)
    if not os.fork():
        threading.Thread(target=serve, daemon=True).start()
        talking()
        start = time.process_time()
        computing()
        say(time.process_time() - start)
        os._exit(0)
    os.wait()
"""
THROUGH_C = """
    import zlib
    noise = os.open("/dev/urandom", os.O_RDONLY)
    def key(n): burn(0.3, lambda: zlib.compress(os.read(noise, 30000)))
    def outer(): sorted([1], key=key)
    outer()
"""


class CallersTest(Case):
    def test_python_json_and_zlib_keep_their_callers(self):
        for user, prefix in support.USERS.items():
            with self.subTest(user):
                stacks = self.record(MIXED, prefix=prefix)
                # The kernel's share, which not every user may sample, depends
                # on the machine.
                seen = stacks - stacks.through("[unsampled CPU time]")
                self.assert_share(seen, stacks, 0.75)
                self.assert_share(stacks.through("<module>"), seen, 0.95)
                notes = re.sub(".*kernel was not.*", "", self.result.stderr)
                self.assert_no_notes(notes)
                in_zlib = stacks.mentioning("libz.")
                called = in_zlib.through("<module>", "main", "burn", "squeeze")
                self.assert_share(called, in_zlib, 0.95)
                self.assert_sampled(stacks, "encode", "JSONEncoder.encode")

    def test_samples_in_epilogues_keep_their_callers(self):
        # Short C functions spend much of their time there.
        stacks = self.record("burn(0.4, lambda: hash(str(9**9)))", "-F", "4k")
        self.assertGreater(stacks.total(), 500)
        # The loader's first instructions have no caller.
        lost = stacks.mentioning("[callers lost") - stacks.mentioning("[ld-")
        self.assertLessEqual(lost.total(), 1, lost)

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
        self.assert_callers_survive()

    def test_a_library_whose_tables_are_wrong(self):
        push = (
            "sub $4096, %rsp"
            if os.uname().machine == "x86_64"
            else "sub sp, sp, 4096"
        )
        pop = push.replace("sub", "add")
        call = f'__asm__("{push}"); churn(); __asm__("{pop}");\n    total++'
        self.library(
            source=support.SPIN_IN_C.replace("churn();\n    total++", call)
        )
        self.assert_callers_survive()

    def test_large_arrays_on_the_stack(self):
        # The first has pages that nothing touches. No sample holds the second.
        for size, *least in (40_000, 0.99), (900_000, 0.7, "2"):
            with self.subTest(size):
                array = (
                    f"volatile char big[{size}]; big[0] = 0; "
                    "churn();\n    total++"
                )
                # Its callers are read while it runs, so it runs for long.
                source = support.SPIN_IN_C.replace("100000", "10000000")
                source = source.replace("churn();\n    total++", array)
                self.library(source=source)
                self.assert_callers_survive(*least)

    def assert_callers_survive(self, least=0.99, seconds="0.5"):
        for prefix in support.USERS.values():
            stacks = self.record(
                IN_LIBRARY.replace("0.15", seconds), prefix=prefix
            )
            inside = stacks.through("churn")
            self.assert_share(
                inside.through("<module>", "native", "burn"), inside, least
            )

    def test_another_jit_is_named_by_its_own_map(self):
        stacks = self.record("""
            import ctypes, mmap
            # Counts a register down, having spoilt the frame pointer.
            CODE = {
                "x86_64": "55 31ed b9a0860100 ffc9 75fc 5d c3",
                "aarch64": "e9031daa fd031faa e0ff9f52 00040071 "
                    "e1ffff54 fd0309aa c0035fd6",
            }
            memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)
            memory.write(bytes.fromhex(CODE[os.uname().machine]))
            address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
            with open(f"/tmp/perf-{os.getpid()}.map", "a") as file:
                file.write(f"{address:x} 40 jitted_kernel\\n")
            def simulate(): burn(0.3, ctypes.CFUNCTYPE(None)(address))
            simulate()
        """)
        inside = stacks.through("jitted_kernel")
        self.assert_share(
            inside.through("<module>", "simulate", "burn"), inside, 0.99
        )

    def test_a_library_that_is_replaced_meanwhile_keeps_its_names(self):
        for prefix in support.USERS.values():
            self.library()
            self.library(
                source=support.SPIN_IN_C.replace("churn", "wrong"),
                name="new.so",
            )
            stacks = self.record(
                """
                import ctypes
                spin = ctypes.CDLL("./libspin.so").spin
                os.replace("new.so", "libspin.so")
                burn(0.2, spin)
                """,
                prefix=prefix,
            )
            self.assertFalse(stacks.through("wrong"))
            self.assert_share(
                stacks.mentioning("libspin").through("burn"), stacks, 0.4
            )

    def test_shares_hold_while_the_rate_changes(self):
        stacks = self.record("""
            import threading
            def before(): burn(0.4)
            def after(): burn(0.4)
            before()
            for _ in range(300):
                thread = threading.Thread(target=burn, args=[0.001, int])
                thread.start()
                thread.join()
            time.sleep(1.5)
            after()
        """)
        for phase in "before", "after":
            self.assertAlmostEqual(
                stacks.through(phase).total(), 200, delta=40
            )

    def test_threads_that_live_for_a_millisecond(self):
        for prefix in support.USERS.values():
            stacks = self.record(SHORT_THREADS, prefix=prefix)
            cpu, request, housekeeping = map(float, self.result.stdout.split())
            self.assertAlmostEqual(stacks.total() / 499, cpu, delta=cpu * 0.05)
            # A request's own clock also runs in its context switches, which
            # are up to 3% of the whole and count as unsampled.
            self.assertAlmostEqual(
                stacks.share("request"), request - 0.015, delta=0.065
            )
            self.assertAlmostEqual(
                stacks.share("housekeeping"), housekeeping, delta=0.05
            )

    def test_threads_that_switch_often_are_sampled_less_for_that_long(self):
        stacks = self.record(RESTLESS)
        self.assertRegex(self.result.stderr, r"as little as [1-5]?\d Hz")
        self.assert_sampled(stacks, "talking", "ask", least=50)
        seconds = float(self.result.stdout)
        self.assertAlmostEqual(
            stacks.through("computing").total() / 499, seconds, delta=0.12
        )

    def test_the_rate_can_change_with_few_descriptors_to_spare(self):
        source = """
            import threading
            never = threading.Event()
            for _ in range(100):
                threading.Thread(target=never.wait, daemon=True).start()
            for _ in range(200):
                thread = threading.Thread(target=burn, args=[0.001, int])
                thread.start()
                thread.join()
            def afterwards(): burn(1.5)
            afterwards()
        """
        stacks = self.record(source, prefix=["prlimit", "--nofile=200"])
        seconds = stacks.through("afterwards").total() / 499
        self.assertAlmostEqual(seconds, 1.5, delta=0.1)

    def assert_lost_in_library(self, stacks, cause):
        inside = stacks.through("churn")
        lost = stacks.through("[callers lost in libspin.so]")
        self.assert_share(lost & inside, inside, 1)
        self.assertRegex(
            self.result.stderr,
            rf"% of the profile lost its callers in libspin.so, which {cause}",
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

    def test_frames_that_ran_unprofiled_are_not_passed_off_as_others(self):
        # With -I, profiling is off until perfprof has made its request.
        source = """
            def summing():
                sys.deactivate_stack_trampoline()
                for _ in range(3000): sum(range(5000))
            wait_for(sys.is_stack_trampoline_active)
            summing()
        """
        stacks = self.record(source, sys.executable, "-I")
        summing = stacks.through("builtin_sum")
        marked = summing.through("[unnamed Python frames]", "builtin_sum")
        self.assert_share(marked, summing, 1)
        self.assertIn("profiling was off", self.result.stderr)


class ViewsTest(Case):
    def test_the_default_folds_plumbing_away(self):
        stacks = self.record(THROUGH_C)
        working = stacks.through("deflate")
        self.assertGreater(working.total(), 10)
        expected = ["<module>", "outer", "builtin_sorted", "key", "burn"]
        expected += ["key.<locals>.<lambda>", "zlib_compress"]
        for stack in working:
            names = [label.partition(" (")[0] for label in stack]
            sorting = ("list_sort", "PyList_Sort")
            self.assertEqual(
                [n for n in names if not n.startswith(sorting)][:7], expected
            )
        if not try_sampling(kernel=True):
            in_kernel = stacks.mentioning("read_[k]")
            self.assert_sampled(in_kernel, "key", "_Py_read", least=3)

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
