"""Threads that switch so often that perfprof closes their events."""

import ast
import os
import sys
from contextlib import closing
from unittest import mock

from perfprof.capture import polling
from perfprof.host import procfs

from . import support
from .test_attach import AttachCase

CPUS = os.sched_getaffinity(0)
# perfprof does not poll on a machine that is busy. This one always does, and
# takes many snapshots, so that a short run has enough samples.
EAGER = f"""
import os, runpy
from perfprof.capture import polling, recorder
polling._MOST_DISTURBED, polling._OFTEN, polling._BUDGET = 2, 100, 1
polling.SHORT_RUN = recorder._LOOK_INTERVAL = 2_000_000
recorder._POLL_INTERVAL = recorder._LOOK_INTERVAL
os.sched_setaffinity(0, [{min(CPUS)}])
runpy.run_module("perfprof", run_name="__main__")
"""
BY_THREAD = "--mode", "wall", "--by", "thread"
TALK = f"""
    import functools, socket, threading
    os.sched_setaffinity(0, [{max(CPUS)}])
    near, far = socket.socketpair()
    def serve():
        while far.recv(1):
            sum(range(4000))
            far.send(b"!")
    def send(): near.send(b"?")
    def receive(): near.recv(1)
    def ask(): send(); receive()
    @functools.cache
    def profiler(): return int(input()) if sys.argv[1:] else os.getppid()
    def rings():
        with open(f"/proc/{{profiler()}}/maps") as maps:
            return maps.read().count("[perf_event]")
    def talk_until_polled():
        # Each CPU has a ring, and so has a polled thread while it is sampled.
        while rings() <= os.cpu_count():
            burn(0.002, ask)
    threading.Thread(target=serve, daemon=True).start()
    say()
"""
# Each part lasts for microseconds, and comes at a fixed time after a wait.
SHARES = """
    def first(): sum(range(5000))
    def second(): sum(range(5000))
    def third(): sum(range(10000))
    def measured():
        spent = dict.fromkeys([first, second, third], 0)
        while sum(spent.values()) < 3:
            ask()
            for part in spent:
                before = time.thread_time()
                part()
                spent[part] += time.thread_time() - before
        say({part.__name__: seconds for part, seconds in spent.items()})
    talk_until_polled()
    measured()
"""
WAITS = """
    def nap(): time.sleep(0.03)
    def measured():
        start, napped = time.monotonic(), 0
        talk_until_polled()
        for _ in range(20):
            burn(0.04, ask)
            before = time.monotonic()
            nap()
            napped += time.monotonic() - before
        say((napped, time.monotonic() - start))
    profiler()
    wait_for(sys.is_stack_trampoline_active)
    thread = threading.Thread(target=measured, name="measured")
    thread.start()
    thread.join()
"""


class PollingTest(AttachCase):
    def setUp(self):
        super().setUp()
        command = [sys.executable, "-c", EAGER]
        original = support.PERFPROF[:]
        support.PERFPROF[:] = command
        self.addCleanup(support.PERFPROF.__setitem__, slice(None), original)

    def measured(self):
        return ast.literal_eval(self.result.stdout.strip())

    def test_cpu_time_is_shared_out_evenly(self):
        for user, prefix in support.USERS.items():
            with self.subTest(user):
                stacks = self.record(TALK + SHARES, prefix=prefix)
                spent = self.measured()
                counts = {name: stacks.through(name).total() for name in spent}
                for name, seconds in spent.items():
                    self.assertAlmostEqual(
                        counts[name] / sum(counts.values()),
                        seconds / sum(spent.values()),
                        delta=0.1,
                    )

    def test_a_file_that_stays_open_is_read_whole_and_afresh(self):
        source = """
    import mmap
    kept = []
    for _ in sys.stdin:
        kept += [mmap.mmap(-1, 1) for _ in range(200)]
        say()
"""
        target = self.start([sys.executable, self.script(source)])
        thread = f"{target.pid}/task/{target.pid}"
        with closing(procfs.ThreadFiles(thread)) as files:
            for count in 200, 400:
                print(file=target.stdin, flush=True)
                target.stdout.readline()
                self.assertEqual(files.read("maps").count(b"/zero"), count)

    def check_waits(self, stacks, napped, elapsed):
        ours = stacks.mentioning("thread measured (")
        self.assertAlmostEqual(ours.total() / 499, elapsed, delta=elapsed / 50)
        self.assertAlmostEqual(ours.share("nap"), napped / elapsed, delta=0.03)
        reading = ours.through("[waiting for I/O: recvfrom]")
        self.assert_sampled(reading, "ask", "receive")
        self.assertEqual(reading - reading.through("ask", "receive"), {})

    def test_long_and_short_waits(self):
        stacks = self.record(TALK + WAITS, *BY_THREAD)
        self.check_waits(stacks, *self.measured())

    def test_long_and_short_waits_after_attaching(self):
        target = self.start(
            [sys.executable, self.script(TALK + WAITS), "wait"]
        )
        target.stdout.readline()
        recorder = self.attach(target.pid, *BY_THREAD)
        output, _ = target.communicate(f"{recorder.pid}\n", support.TIMEOUT)
        self.check_waits(self.finish(recorder), *ast.literal_eval(output))

    def test_waits_of_a_few_milliseconds_among_fleeting_ones(self):
        source = WAITS.replace("0.03", "0.001").replace("0.04", "0.004")
        source = source.replace("range(20)", "range(200)")
        stacks = self.record(TALK + source, *BY_THREAD)
        self.check_waits(stacks, *self.measured())

    def test_a_wait_is_fleeting_only_if_it_began_and_ended_at_a_look(self):
        for polled, after, is_fleeting in (4, 6, 1), (5, 6, 0), (4, 5, 0):
            with self.subTest(polled=polled, after=after):
                thread = mock.Mock(turns=polled)
                thread.files.schedule().turns = after
                poller = polling.Poller(None, None, None, None)
                poller.threads[1] = thread
                poller.look(1, lambda _: polling.Seen(7, 0, [b"5"]))
                self.assertEqual(thread.wait_length == 0, is_fleeting)

    def assert_followed(self, source, *functions):
        """A polled thread starts 0.4 s of work, of which no record tells."""
        prelude = "    def late(*work): burn(0.4, *work)\n"
        stacks = self.record(
            f"{TALK}{prelude}    talk_until_polled()\n{source}"
        )
        self.assert_sampled(stacks, *functions, least=160)
        self.assertLess(stacks.through(*functions).total(), 240)

    def test_a_new_thread(self):
        source = "    threading.Thread(target=late).start()"
        self.assert_followed(source, "Thread.run", "late")

    def test_the_events_of_threads_that_it_started_are_closed(self):
        source = """
    def descriptors(): return len(os.listdir(f"/proc/{profiler()}/fd"))
    counts = []
    for _ in range(6):
        talk_until_polled()
        counts.append(descriptors())
        threads = [threading.Timer(0.2, int) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
    say(max(counts) - counts[0])
"""
        self.record(TALK + source)
        self.assertLess(self.measured(), 8 * (os.cpu_count() + 1))

    def test_a_new_process(self):
        source = "    os.wait() if os.fork() else late()"
        self.assert_followed(source, "<module>", "late")

    def test_another_program(self):
        self.script("def other(): burn(0.4)\nother()", "other.py")
        source = "    os.execl(sys.executable, sys.executable, 'other.py')"
        self.assert_followed(source, "<module>", "other")

    def test_a_new_library(self):
        self.library()
        source = "    import ctypes; late(ctypes.CDLL('./libspin.so').spin)"
        self.assert_followed(source, "late", "spin", "churn")
