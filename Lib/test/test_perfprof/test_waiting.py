"""`--mode wall`, and `dump`."""

import ast
import re
import sys

from . import support
from .test_attach import AttachCase

# One thread goes through every kind of wait, and measures each.
SPLITS = """
    import socket, threading
    lock, (near, far) = threading.Lock(), socket.socketpair()
    turn = threading.Semaphore(0)
    def sleeper(): time.sleep(0.05)
    def locker():
        lock.acquire()
        turn.release()
        lock.acquire()
        lock.release()
    def reader():
        turn.release()
        near.recv(1)
    def starved():
        turn.release()
        time.sleep(0.002)
    def worker(): burn(0.04)
    def hog(): sum(range(3_000_000))
    def other():
        while True:
            turn.acquire(); time.sleep(0.07); lock.release()
            turn.acquire(); time.sleep(0.03); far.send(b"!")
            turn.acquire(); hog()
    def measured():
        spent = dict.fromkeys([sleeper, locker, reader, starved, worker], 0)
        for _ in range(20):
            for job in spent:
                start = time.monotonic()
                job()
                spent[job] += time.monotonic() - start
        say({job.__name__: seconds for job, seconds in spent.items()})
    threading.Thread(target=other, daemon=True).start()
    if sys.argv[1:]:
        say("ready")
        wait_for(sys.is_stack_trampoline_active)
    thread = threading.Thread(target=measured, name="measured")
    thread.start()
    thread.join()
"""
WAITS = {
    "sleeper": "[sleeping]",
    "locker": "[waiting for a lock]",
    "reader": "[waiting for I/O: recvfrom]",
    "starved": "[waiting for the GIL]",
}


def first_row(printed, heading):
    return re.search(rf"{heading}\n.*%  (.*)", printed)[1]


class WallTest(AttachCase):
    def check_splits(self, stacks, printed, output):
        spent = ast.literal_eval(output)
        ours = stacks.mentioning("thread measured (")
        whole = sum(spent.values())
        self.assertAlmostEqual(ours.total() / 499, whole, delta=0.02 * whole)
        for name, seconds in spent.items():
            self.assertAlmostEqual(
                ours.share(name), seconds / whole, delta=0.03, msg=name
            )
        # On a busy machine, a thread also waits for a CPU.
        for name, wait in WAITS.items():
            self.assert_share(
                ours.through(name, wait), ours.through(name), 0.7
            )
        section = printed.partition("=== thread measured")[2]
        self.assertRegex(
            first_row(section, "holding the GIL meanwhile"),
            r"^hog \(work.py:\d+",
        )

    def test_known_splits_in_a_launched_program(self):
        stacks = self.record(
            SPLITS, "--mode", "wall", "--by", "thread", prefix=self.user
        )
        self.check_splits(stacks, self.result.stderr, self.result.stdout)

    def test_known_splits_in_an_attached_one(self):
        target = self.start(
            [*self.user, sys.executable, self.script(SPLITS), "wait"]
        )
        target.stdout.readline()
        stacks = self.finish(
            self.attach(target.pid, "--mode", "wall", "--by", "thread")
        )
        self.check_splits(stacks, self.printed, target.stdout.read())
        # It blocked before the attach, with profiling off.
        self.assert_sampled(stacks, "Thread.run", "other", "Semaphore.acquire")

    def test_a_wait_in_a_library_that_was_loaded_a_moment_ago(self):
        nap = "#include <unistd.h>\nint nap(void) { return !usleep(50000); }"
        library = self.library(source=nap).read_bytes()
        for number in range(20):
            (self.folder / f"{number}.so").write_bytes(library)
        stacks = self.record(
            """
            import ctypes
            for number in range(20):
                ctypes.CDLL(f"./{number}.so").nap()
            """,
            *("--mode", "wall"),
            prefix=self.user,
        )
        sleeping = stacks.through("[sleeping]")
        self.assert_share(sleeping.through("<module>", "nap"), sleeping, 1)

    def test_idle_loops_and_pools_are_told_from_blocked_ones(self):
        stacks = self.record(
            """
            import asyncio
            async def handler(): time.sleep(0.3)
            async def main():
                await asyncio.to_thread(int)
                await asyncio.sleep(0.5)
                await asyncio.gather(handler())
            asyncio.run(main())
            """,
            *("--mode", "wall"),
            prefix=self.user,
        )
        idle = "[idle: waiting for work]"
        self.assert_sampled(stacks, "BaseEventLoop._run_once", idle, least=230)
        self.assert_sampled(stacks, "_worker", idle, least=370)
        self.assert_sampled(
            stacks, "main", "[task]", "handler", "[sleeping]", least=140
        )
        self.assertRegex(self.result.stderr, r"leave out 1\.[2-9]")
        self.assertRegex(
            first_row(self.result.stderr, "blocking an event loop"),
            "^handler ",
        )


class UnprivilegedWallTest(WallTest):
    user = support.without_privileges()


class SummaryTest(AttachCase):
    def test_cpu_mode_says_when_the_program_mostly_waited(self):
        self.record("burn(); time.sleep(1.5)")
        self.assertRegex(
            self.result.stderr,
            r"s of CPU time in [\d.]+ s elapsed\n.*--mode wall",
        )

    def test_splitting_by_process_thread_and_line(self):
        stacks = self.record(
            """
            import threading
            if not (child := os.fork()):
                os._exit(burn(0.4) or 0)
            thread = threading.Thread(target=burn, args=[0.2])
            thread.name = "naïve; name"
            thread.start(); thread.join(); os.wait()
            say(os.getpid(), thread.native_id, child)
            """,
            *("--by", "process, thread,line"),
        )
        pid, tid, child = self.result.stdout.split()
        roots = f"process {pid};thread naïve\\x3b name ({tid});"
        self.assert_sampled(
            stacks.mentioning(roots).mentioning("work.py:7)"), "burn", least=80
        )
        self.assertEqual(
            first_row(self.result.stderr, "whose"),
            f"process {child}, thread MainThread ({child})",
        )


class DumpTest(AttachCase):
    def test_a_process_that_hangs_in_c_with_the_gil(self):
        script = self.script("""
            import threading
            def waiter(): threading.Event().wait()
            def starved():
                while True: time.sleep(0.001)
            def hang(): sum(range(10**12))
            if not os.fork():
                sys.exit(os.read(0, 1))
            for target in waiter, starved:
                threading.Thread(target=target, name=target.__name__).start()
            time.sleep(0.1)
            say("ready")
            hang()
        """)
        for prefix in support.USERS.values():
            target = self.start([*prefix, sys.executable, script])
            target.stdout.readline()
            wanted = (
                rf"process {target.pid} .*: the GIL is held by "
                "thread MainThread",
                r"MainThread \(\d+\): running, holds the GIL\n"
                r"(.*\n)*? +builtin_sum\w*\n"
                r" +hang \(.*work.py:21\)\n +<module> \(.*work.py:28\)",
                r"waiter \(\d+\): waiting for a lock\n"
                r"(.+\n)* +waiter \(.*work.py:18\)",
                r"starved \(\d+\): waiting for the GIL\n(.+\n)* +starved \(",
                r"\nprocess \d+ .*\n\n.*waiting for I/O: read",
            )
            # A thread that waits for the GIL wakes now and then to ask for it.
            for _ in range(5):
                text = self.perfprof(
                    "dump", "-p", str(target.pid), prefix=prefix
                ).stdout
                if all(re.search(pattern, text) for pattern in wanted):
                    break
            for pattern in wanted:
                self.assertRegex(text, pattern)
            with open(f"/proc/{target.pid}/maps") as maps:
                self.assertNotIn("/tmp/perf-", maps.read())
            target.kill()
