"""`record --every`, `top`, and `with perfprof.record():`."""

import ast
import fcntl
import itertools
import os
import pty
import re
import select
import signal
import struct
import sys
import termios
import time

import perfprof
from perfprof.model.profile import State

from . import support
from .support import PERFPROF, Case

RECYCLING = """
    import resource, select
    say("ready")
    wait_for(lambda: os.path.exists("new folder") and os.listdir("new folder"))
    def spent():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime
    start = spent()
    for _ in range(25):
        if not os.fork():
            os._exit(burn(0.1) or 0)
        os.wait()
    burn(0.3)  # A thread that outlives the recording is in the last file.
    say(spent() - start)
    input()
"""


def stolen_seconds():
    """A hypervisor's turns are time on the CPU, but not on a CPU clock."""
    with open("/proc/stat") as file:
        return int(file.readline().split()[8]) / os.sysconf("SC_CLK_TCK")


class ContinuousTest(Case):
    def test_the_files_have_no_gaps_and_add_up(self):
        self.check_files(lambda _: None, 0.03)

    def test_they_still_do_after_samples_were_dropped(self):
        def starve(recorder):
            for _ in range(2):
                recorder.send_signal(signal.SIGSTOP)
                time.sleep(1)
                recorder.send_signal(signal.SIGCONT)
                time.sleep(0.1)

        # A full buffer may drop all records of a worker or two.
        self.check_files(starve, 0.15)

    def check_files(self, meanwhile, margin):
        stolen = -stolen_seconds()
        server = self.start([sys.executable, self.script(RECYCLING)])
        server.stdout.readline()
        pattern = "new folder/{time}.pb.gz"
        recorder = self.start(
            [
                *PERFPROF,
                "record",
                "-p",
                str(server.pid),
                "--every",
                "0.4",
                "-o",
                pattern,
            ]
        )
        support.wait_until(lambda: any(self.folder.glob("*/*.pb.gz")))
        meanwhile(recorder)
        spent = float(server.stdout.readline())
        recorder.terminate()
        self.assertEqual(recorder.wait(support.TIMEOUT), 0)
        profiles = list(
            map(perfprof.load, sorted((self.folder / "new folder").iterdir()))
        )
        self.assertGreater(len(profiles), 5)
        for earlier, later in itertools.pairwise(profiles):
            self.assertEqual(earlier.duration, 400_000_000)
            self.assertAlmostEqual(
                earlier.started + earlier.duration, later.started, delta=2e7
            )
        total = sum(profile.weight(State.RUNNING) for profile in profiles)
        stolen += stolen_seconds()
        self.assertGreater(total / 1e9, (1 - margin) * spent)
        self.assertLess(total / 1e9, (1 + margin) * spent + stolen)

    def test_only_the_newest_files_stay(self):
        (self.folder / "mine.folded").touch()
        script = self.script("def last(): burn(0.05)\nburn(0.8); last()")
        self.perfprof(
            "record",
            "--every",
            "0.1",
            "--keep",
            "3",
            "-o",
            "{time}.folded",
            script,
        )
        *kept, mine = sorted(self.folder.glob("*.folded"))
        self.assertEqual((len(kept), mine.name), (3, "mine.folded"))
        self.assertIn("last (", "".join(path.read_text() for path in kept))


class TopTest(Case):
    def test_keys_in_a_terminal(self):
        script = self.script("""
            def spinner(): burn(0.02)
            def napper(): time.sleep(0.08)
            say("its own output")
            while True: spinner(); napper()
        """)
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        fcntl.ioctl(
            terminal, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0)
        )
        command = ["env", "TERM=vt100", *PERFPROF, "top", script]
        top = self.start(command, stdin=terminal, stdout=terminal)
        os.close(terminal)

        def wait_for(pattern, keys=""):
            os.write(master, keys.encode())
            seen, deadline = b"", time.monotonic() + 30
            while not re.search(pattern.encode(), seen):
                self.assertLess(time.monotonic(), deadline, seen[-2000:])
                if select.select([master], [], [], 1)[0]:
                    seen += os.read(master, 1 << 16)
            return seen

        first = wait_for(r"<lambda> \(work.py:\d+\)")
        self.assertIn(b"CPU time", first)
        wait_for("total", "t")
        wait_for(r"napper \(work.py", "sw")
        wait_for("its own output", "q")
        self.assertEqual(top.wait(support.TIMEOUT), 0)

    def test_without_a_terminal(self):
        result = self.perfprof("top", "-c", "0", status=1)
        self.assertIn("needs a terminal", result.stderr)


class BlockTest(Case):
    def run_script(self, source):
        result = support.run(
            [sys.executable, self.script(source)], cwd=self.folder
        )
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return ast.literal_eval(result.stdout)

    def test_a_block_from_its_first_statement_to_its_last(self):
        same, samples = self.run_script("""
            import perfprof, resource, signal, threading
            def state():
                return (
                    sys.is_stack_trampoline_active(),
                    sys.configure_stack_trampoline(),
                    threading.active_count(), signal.pthread_sigmask(0, []),
                    resource.getrlimit(resource.RLIMIT_NOFILE),
                    dict(os.environ),
                    open(f"/proc/self/task/{os.getpid()}/children").read(),
                )
            def outside(): burn()
            def first(): burn(0.02)
            def last(): burn(0.02)
            def main():
                before = state()
                outside()
                recording = perfprof.record("out.folded", frequency=2000)
                with recording:
                    first(); burn(); last()
                same = state() == before
                outside()
                say((same, recording.profile.samples))
            main()
        """)
        stacks = self.stacks()
        self.assertTrue(same)
        self.assertEqual(samples, stacks.total())
        self.assertFalse(stacks.through("outside"))
        for name in "first", "last":
            self.assert_sampled(stacks, "<module>", "main", name, least=35)

    def test_options_and_an_exception(self):
        waits = self.run_script("""
            import perfprof
            try:
                with perfprof.record(mode="wall") as recording:
                    time.sleep(0.2)
                    raise KeyError
            except KeyError:
                stacks = recording.profile.stacks
                say(sum(n for s, n in stacks.items()
                        if s[-1].name == "[sleeping]"))
        """)
        self.assertGreater(waits, 95)

    def test_mistakes_are_named_before_the_block_runs(self):
        with self.assertRaisesRegex(perfprof.Error, "no mode 'fast'"):
            perfprof.record(mode="fast")
        with self.assertRaisesRegex(TypeError, "no option 'rate'"):
            perfprof.record(rate=9)
        with self.assertRaisesRegex(perfprof.Error, "which format"):
            perfprof.record("out.svg")
