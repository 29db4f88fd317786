"""`record -p`, and switching profiling on from outside."""

import os
import pty
import shutil
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from perfprof.host import procfs

from . import support
from .support import PERFPROF, Case

# Burns in frames that were entered before any profiler came, and answers
# each line on its input with whether profiling is on. It seldom lets go of the
# GIL, or the other thread would spend its time in the kernel, waking in vain.
BUSY = """
    import select, threading
    def answer():
        if select.select([0], [], [], 0)[0]:
            if not os.read(0, 1):
                os._exit(0)
            burn()
            say(sys.is_stack_trampoline_active())
    def serve():
        say("ready")
        while True:
            sum(range(999_999))
            answer()
    def in_thread():
        while True:
            sorted(range(9999))
    def main():
        threading.Thread(target=in_thread, daemon=True).start()
        serve()
    main()
"""
# Counts real-time signals, which the kernel never merges.
RESTLESS = """
    import signal, threading
    arrivals, wakeup = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGRTMIN, lambda *_: None)
    def churn():
        while True:
            thread = threading.Thread(target=burn, args=[0.001])
            thread.start()
            thread.join()
    threading.Thread(target=churn, daemon=True).start()
    say()
    os.read(0, 1)
    time.sleep(0.2)
    say(len(os.read(arrivals, 1 << 16)))
"""
SERVER = """
    import socket, subprocess
    def handle(connection):
        command = connection.recv(99)
        if command == b"work":
            burn(0.05)
        if command == b"fork":
            add_worker()
        if command == b"spawn":
            subprocess.run([sys.executable, __file__, "spawned"])
        reply = f"{os.getpid()} {sys.is_stack_trampoline_active()}"
        connection.sendall(reply.encode())
    def worker():
        while True:
            with listener.accept()[0] as connection:
                handle(connection)
    def add_worker():
        if not os.fork():
            worker()
    def spawned():
        while not sys.is_stack_trampoline_active():
            burn(0.01)
        burn()
    if sys.argv[1:]:
        sys.exit(spawned())
    listener = socket.create_server(("127.0.0.1", 0))
    add_worker()
    add_worker()
    say(listener.getsockname()[1])
    os.wait()
"""


class AttachCase(Case):
    # What the target and the profiler both run under.
    user = ()

    def attach(self, pid, *options, **more):
        command = [
            *self.user,
            *PERFPROF,
            "record",
            "-o",
            self.output,
            "-p",
            str(pid),
        ]
        return self.start([*command, *options], **more)

    def detach(self, recorder, number=signal.SIGINT):
        recorder.send_signal(number)
        return self.finish(recorder)

    def finish(self, recorder):
        self.printed, errors = recorder.communicate(timeout=support.TIMEOUT)
        self.assertEqual(recorder.returncode, 0, errors)
        return self.stacks()


class SwitchTest(AttachCase):
    def busy(self, *options, prefix=(), launcher=()):
        command = [
            *prefix,
            *self.user,
            *launcher,
            sys.executable,
            *options,
            self.script(BUSY),
        ]
        target = self.start(command)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    def is_profiling(self, target):
        print(file=target.stdin, flush=True)
        return {"True\n": True, "False\n": False}[target.stdout.readline()]

    def attach_and_work(self, target):
        recorder = self.attach(target.pid)
        support.wait_until(
            lambda: recorder.poll() is not None or self.is_profiling(target)
        )
        self.assertTrue(self.is_profiling(target))
        return recorder

    def test_switches_on_names_running_frames_and_restores(self):
        target = self.busy()
        for number in (signal.SIGINT, signal.SIGTERM):
            stacks = self.detach(self.attach_and_work(target), number)
            self.assert_sampled(stacks, "<module>", "main", "serve", "burn")
            self.assert_sampled(stacks, "in_thread", "builtin_sorted")
            self.assertFalse(stacks.through("[unnamed Python frames]", "main"))
            self.assertFalse(self.is_profiling(target))
            self.assertIn("in_thread (", self.printed)
        self.assertTrue(Path(f"/tmp/perf-{target.pid}.map").exists())

    def test_a_process_that_was_profiling_goes_on(self):
        for option in ("-Xperf", "-Xperf_jit"):
            with self.subTest(option):
                target = self.busy(option)
                stacks = self.finish(self.attach(target.pid, "-d", "0.7s"))
                self.assert_sampled(stacks, "Thread.run", "in_thread", least=3)
                self.assertTrue(self.is_profiling(target))
                target.kill()

    def test_an_interpreter_in_a_program_of_another_name(self):
        program = shutil.copy(sys.executable, self.folder / "server")
        # The copy finds the standard library through its first argument.
        code = "import os, sys; os.execv(sys.argv[1], sys.argv[2:])"
        launcher = sys.executable, "-c", code, program
        target = self.busy("-Xperf", launcher=launcher)
        stacks = self.finish(self.attach(target.pid, "-d", "0.7"))
        self.assert_sampled(stacks, "<module>", "main", "serve")

    def test_the_last_of_two_profilers_restores(self):
        target = self.busy()
        first = self.attach_and_work(target)
        self.finish(self.attach(target.pid, "-d", "0.5"))
        self.assertTrue(self.is_profiling(target))
        self.detach(first)
        self.assertFalse(self.is_profiling(target))

    def test_the_process_ends_during_the_recording(self):
        target = self.busy()
        recorder = self.attach_and_work(target)
        target.stdin.close()
        self.assert_sampled(self.finish(recorder), "main", "serve", "burn")
        self.assertFalse(Path(f"/tmp/perf-{target.pid}.map").exists())

    def test_the_next_perfprof_restores_after_one_that_was_killed(self):
        target = self.busy()
        recorder = self.attach_and_work(target)
        recorder.kill()
        recorder.wait()
        self.assertTrue(self.is_profiling(target))
        self.finish(self.attach(target.pid, "-d", "0.5"))
        self.assertFalse(self.is_profiling(target))

    def test_a_library_that_was_replaced_on_disk(self):
        library = self.library()
        script = self.script("""
            import ctypes
            spin = ctypes.CDLL("./libspin.so").spin
            say("ready")
            wait_for(sys.is_stack_trampoline_active)
            burn(0.2, spin)
        """)
        target = self.start([*self.user, sys.executable, script])
        target.stdout.readline()
        library.unlink()
        shutil.copy(shutil.which("sh"), library)
        stacks = self.finish(self.attach(target.pid))
        # Only root may open a file that has no name any more.
        if procfs.has_capability(21) and not self.user:
            self.assert_sampled(stacks, "<module>", "burn", "spin", "churn")
        else:
            self.assert_sampled(stacks, "<module>", "burn", "[libspin.so]")

    def test_a_process_that_cannot_write_its_names(self):
        target = self.busy(prefix=support.with_read_only_tmp())
        stacks = self.finish(self.attach(target.pid, "-d", "1"))
        self.assert_sampled(stacks, "<module>", "main", "serve")
        self.assert_no_notes(self.printed)
        self.assertFalse(self.is_profiling(target))

    def test_a_map_that_was_deleted_or_emptied(self):
        target = self.busy("-Xperf")
        for damage in os.unlink, lambda path: os.truncate(path, 0):
            damage(f"/tmp/perf-{target.pid}.map")
            stacks = self.finish(self.attach(target.pid, "-d", "0.5"))
            self.assert_share(
                stacks.through("<module>", "serve")
                + stacks.through("in_thread"),
                stacks,
                0.97,
            )

    def test_loops_that_wait_in_c_are_named_down_to_the_module(self):
        script = self.script("""
            import itertools
            def handle(request): burn(0.01)
            def run_loop(): max(map(handle, itertools.count()), key=id)
            def main(): sorted([0], key=lambda _: run_loop())
            say("ready")
            main()
        """)
        for options in [], ["-Xperf"]:
            target = self.start([*self.user, sys.executable, *options, script])
            target.stdout.readline()
            stacks = self.finish(
                self.attach(target.pid, "-d", "1.5", "--by", "line")
            )
            whole = stacks.through(
                "<module>", "main", "run_loop", "handle", "burn"
            )
            self.assert_share(whole, stacks, 0.97)
            self.assert_no_notes(self.printed)
            line = script.read_text().splitlines().index("main()") + 1
            self.assert_share(
                stacks.mentioning(f"work.py:{line});"), stacks, 0.97
            )
            target.kill()

    def test_threads_that_wait_in_c_are_not_disturbed(self):
        script = self.script("""
            import ctypes, select, threading
            libc, poller = ctypes.CDLL(None), select.epoll()
            results, gaps = [], [0]
            def wait():
                events = ctypes.create_string_buffer(64)
                results.append(libc.epoll_wait(poller.fileno(), events, 1, -1))
            threading.stack_size(128 << 10)
            for _ in range(3000):
                threading.Thread(target=wait, daemon=True).start()
            def switches():
                return sum(
                    int(open(f"/proc/self/task/{t.native_id}/status").read().split()[-3])
                    for t in threading.enumerate()[1:])
            time.sleep(0.5)
            before = switches()
            say("ready")
            while not select.select([0], [], [], 0)[0]:
                burn(0.01)
            say(len(results), switches() - before)
        """)
        target = self.start([*self.user, sys.executable, script])
        target.stdout.readline()
        for mode in "cpu", "wall":
            stacks = self.finish(
                self.attach(target.pid, "-d", "0.3", "--mode", mode)
            )
            self.assert_sampled(stacks, "<module>", "burn")
        # None of them has so much as woken up.
        self.assertEqual(target.communicate("\n")[0], "0 0\n")

    def test_a_suspended_perfprof_counts_its_losses_and_keeps_its_time(self):
        target = self.busy()
        recorder = self.attach(target.pid, "-d", "2", "-F", "2k")
        support.wait_until(lambda: self.is_profiling(target))
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(1)
        recorder.send_signal(signal.SIGCONT)
        time.sleep(0.2)
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        recorder.send_signal(signal.SIGCONT)
        self.finish(recorder)
        self.assertRegex(
            self.printed, r"in 2\.00 s elapsed(?s:.*)dropped [\d,]{3,} events"
        )

    def test_no_signal_is_lost_while_threads_come_and_go(self):
        target = self.start(
            [*self.user, sys.executable, self.script(RESTLESS)]
        )
        target.stdout.readline()
        sent = 0
        for _ in range(3):
            recorder = self.attach(target.pid, "-d", "0.2")
            while recorder.poll() is None:
                target.send_signal(signal.SIGRTMIN)
                sent += 1
                time.sleep(0.001)
            self.assertTrue(self.finish(recorder))
        self.assertEqual(target.communicate("\n")[0], f"{sent}\n")

    def test_progress_shows_on_a_terminal(self):
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        recorder = self.attach(self.busy().pid, stderr=terminal)
        os.close(terminal)
        self.assertRegex(os.read(master, 99), rb"Recording: \d+ s, \d+ samp")
        self.detach(recorder)


class ServerTest(AttachCase):
    def ask(self, command):
        with socket.create_connection(self.address, support.TIMEOUT) as peer:
            peer.sendall(command)
            pid, active = peer.recv(99).split()
        return int(pid), active == b"True"

    def states(self, workers):
        """Ask until every worker has said whether it is profiling."""
        states = {}
        support.wait_until(
            lambda: (
                states.update([self.ask(b"state")]) or len(states) == workers
            )
        )
        return set(states.values())

    def stop(self, server):
        for pid in procfs.families([server.pid]):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            support.remove_names(pid)

    def test_a_prefork_server(self):
        server = self.start([*self.user, sys.executable, self.script(SERVER)])
        self.addCleanup(self.stop, server)
        self.address = ("127.0.0.1", int(server.stdout.readline()))
        self.assertEqual(self.states(2), {False})

        recorder = self.attach(server.pid)
        support.wait_until(lambda: self.states(2) == {True})
        self.ask(b"fork")
        self.assertEqual(self.states(3), {True})
        busy = set()
        support.wait_until(
            lambda: busy.add(self.ask(b"work")) or len(busy) == 3
        )
        self.ask(b"spawn")
        stacks = self.detach(recorder)

        first = ("<module>", "add_worker", "worker", "handle")
        self.assert_sampled(stacks, *first, "burn", least=40)
        self.assert_sampled(stacks, *first, *first[1:], "burn")
        self.assert_sampled(stacks, "<module>", "spawned", "burn")
        self.assertEqual(self.states(3), {False})

    def test_workers_that_come_and_go_are_all_in(self):
        script = self.script("""
            def forked(): burn(0.1)
            def execed(): burn(0.1)
            if sys.argv[1:]:
                sys.exit(execed())
            say("ready")
            for number in range(10**6):
                if not os.fork():
                    if number % 2:
                        again = [sys.executable, "-IS", __file__, "1"]
                        os.execv(sys.executable, again)
                    os._exit(forked() or 0)
                os.wait()
        """)
        server = self.start([*self.user, sys.executable, script])
        self.addCleanup(self.stop, server)
        server.stdout.readline()
        for _ in range(3):
            stacks = self.finish(self.attach(server.pid, "-d", "1.5"))
            forked, execed = (
                stacks.through(f, "burn").total() for f in ("forked", "execed")
            )
            self.assertGreater(min(forked, execed), 15)
            self.assertAlmostEqual(forked, execed, delta=50 + forked / 3)


class UnprivilegedSwitchTest(SwitchTest):
    user = support.without_privileges()


class UnprivilegedServerTest(ServerTest):
    user = support.without_privileges()


class RefusalTest(AttachCase):
    def test_another_program_is_left_untouched(self):
        other = self.start(["sleep", "120"])
        support.wait_until(lambda: procfs.status(other.pid)["State"][0] == "S")
        before = procfs.status(other.pid)["voluntary_ctxt_switches"]
        self.assert_refused(
            ["record", "-p", str(other.pid)], r"\(sleep\) is not cpython-perf"
        )
        after = procfs.status(other.pid)["voluntary_ctxt_switches"]
        self.assertEqual(before, after)

    def test_a_supervisor_is_refused_with_its_python_child(self):
        script = self.script("say(os.getpid()); input()")
        shell = self.start(
            ["sh", "-c", '"$@"; :', "-", sys.executable, script]
        )
        child = shell.stdout.readline().strip()
        self.assert_refused(["record", "-p", str(shell.pid)], f"-p {child}\n")
        shell.stdin.close()

    def test_no_such_process(self):
        self.assert_refused(["record", "-p", "4999999"], "no running process")

    def test_a_process_that_we_may_not_trace(self):
        script = self.script("""
            import ctypes
            ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
            say(); input()
        """)
        target = self.start([sys.executable, script])
        target.stdout.readline()
        self.assert_refused(
            ["record", "-p", str(target.pid)],
            "Remedy: .*SYS_PTRACE",
            prefix=support.without_privileges(),
        )

    def test_an_idle_process(self):
        script = self.script(
            "say(); input(); say(sys.is_stack_trampoline_active())"
        )
        target = self.start([sys.executable, script])
        target.stdout.readline()
        time.sleep(0.1)
        self.assert_refused(
            ["record", "-p", str(target.pid), "-d", "0.1"], "was idle"
        )
        self.assertEqual(target.communicate("\n")[0], "False\n")
