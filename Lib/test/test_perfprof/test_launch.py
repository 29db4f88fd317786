"""`record` with a program to run."""

import os
import pty
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path

from . import support
from .support import PERFPROF, Case

WORK = """
    def handle(): burn()
    handle()
"""
UNTIL_STOPPED = """
    def handle(): burn()
    try:
        handle()
        say("ready")
        wait_for(lambda: False)
    except KeyboardInterrupt:
        time.sleep(0.6)
        say("interrupted once")
        raise
"""


class ProgramTest(Case):
    def test_streams_arguments_and_status_pass_through(self):
        script = self.script("""
            burn()
            print(sys.argv[1:], sys.stdin.read(), __name__)
            sys.exit(7)
        """)
        arguments = ["-o", "x y", "--", "-m", "--help", ""]
        result = self.perfprof(
            "record", script, *arguments, input="héllo", status=7
        )
        self.assertEqual(result.stdout, f"{arguments} héllo __main__\n")
        self.assertIn("burn (", result.stderr)
        self.assertIn("burn", (self.folder / "profile.html").read_text())

    def test_ways_to_name_the_program(self):
        self.script(WORK + "    print(sys.argv[1:])")
        for words in (
            ["-m", "work"],
            ["-c", "import work"],
            ["--", sys.executable, "work.py"],
        ):
            with self.subTest(words):
                result = self.perfprof(
                    "record", "-o", self.output, *words, "-p", "--", "1"
                )
                self.assertEqual(result.stdout, "['-p', '--', '1']\n")
                self.assert_sampled(self.stacks(), "handle", "burn")

    def test_any_command_runs_as_in_a_shell_and_is_named(self):
        self.script(WORK.replace("burn()", "burn(0.4)"))
        tools = self.folder / "bin"
        tools.mkdir()
        run_it = f'exec "{sys.executable}" work.py\n'
        for name, text in (
            ("tool", f"#!/bin/sh\n{run_it}"),
            ("plain.sh", run_it),
        ):
            (tools / name).write_text(text)
            (tools / name).chmod(0o755)
        path = f"{tools}:{os.environ['PATH']}"
        for words in (
            ["tool", "-q"],
            ["bin/plain.sh"],
            ["--", "env", "-i", "A=1", sys.executable, "work.py"],
            [sys.executable, "-I", "work.py"],
        ):
            with self.subTest(words):
                environment = support.environment(PATH=path)
                self.perfprof(
                    "record", "-o", self.output, *words, env=environment
                )
                self.assert_sampled(
                    self.stacks(), "<module>", "handle", "burn", least=150
                )

    def test_a_duration_ends_the_recording_and_not_the_program(self):
        stacks = self.record(
            "def early(): burn(0.1)\ndef late(): burn(0.1)\n"
            "early(); time.sleep(2.5); late(); say('done')",
            *("-d", "2"),
        )
        self.assertEqual(self.result.stdout, "done\n")
        self.assert_sampled(stacks, "early")
        self.assertFalse(stacks.through("late"))

    def test_the_program_inherits_what_it_would_without_us(self):
        shell = (
            "grep -E 'SigBlk|SigIgn' /proc/self/status; "
            "ulimit -Sn; ls /proc/self/fd"
        )
        limited = ["sh", "-c", 'ulimit -Sn 300; exec "$@"', "-"]
        alone = support.run([*limited, "sh", "-c", shell]).stdout
        result = self.perfprof("record", "sh", "-c", shell, prefix=limited)
        self.assertEqual(result.stdout, alone)
        code = "import sys; print(sys.stdout.write_through)"
        self.assertEqual(
            self.perfprof("record", "-u", "-c", code).stdout, "True\n"
        )

    def test_each_signal_arrives_once_however_it_is_sent(self):
        script = self.script("""
            import signal
            wanted = {signal.SIGTERM, signal.SIGUSR1, signal.SIGRTMIN}
            signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
            say("ready")
            for _ in sys.stdin:
                got = iter(lambda: signal.sigtimedwait(wanted, 0.5), None)
                say(*(i.si_signo for i in got))
        """)
        recorder = self.start(
            [*PERFPROF, "record", script], start_new_session=True
        )
        recorder.stdout.readline()
        for send in os.killpg, os.kill:
            print(file=recorder.stdin, flush=True)
            numbers = [
                signal.SIGUSR1,
                signal.SIGTERM,
                signal.SIGRTMIN,
                signal.SIGRTMIN,
            ]
            for number in numbers:
                send(recorder.pid, number)
            self.assertCountEqual(
                map(int, recorder.stdout.readline().split()), numbers
            )
        recorder.stdin.close()
        self.assertEqual(recorder.wait(support.TIMEOUT), 0)

    def test_the_user_s_modules_do_not_shadow_ours(self):
        for name in ("secrets", "json", "platform"):
            (self.folder / f"{name}.py").write_text("print('mine')")
        self.assert_sampled(self.record("import secrets; burn()"), "burn")
        self.assertEqual(self.result.stdout, "mine\n")

    def test_table_gives_self_and_total_shares(self):
        self.record("""
            def spin(seconds):
                while time.thread_time() < seconds: sum(range(9999))
            def first(): spin(time.thread_time() + 0.3)
            def second(): spin(time.thread_time() + 0.1)
            first(); second()
        """)
        rows = re.findall(r"([\d.]+)% +([\d.]+)%  (\S+)", self.result.stderr)
        shares = {name: (float(a), float(b)) for a, b, name in rows[::-1]}
        self.assertEqual(rows[0][2], "spin")
        self.assertLess(shares["first"][0], 2)
        ratio = shares["first"][1] / shares["second"][1]
        self.assertAlmostEqual(ratio, 3, delta=1)
        self.assertGreater(shares["spin"][0], 75)

    def test_a_crash_is_profiled_and_passed_on(self):
        source = WORK + "    os.kill(os.getpid(), 9)"
        stacks = self.record(source, status=-signal.SIGKILL)
        self.assert_sampled(stacks, "handle", "burn")

    def test_ctrl_c_at_a_terminal(self):
        master, terminal = pty.openpty()
        self.addCleanup(os.close, master)
        script = self.script(UNTIL_STOPPED)
        command = [*PERFPROF, "record", "-o", self.output, script]
        recorder = self.start(["setsid", "--ctty", *command], stdin=terminal)
        os.close(terminal)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        os.write(master, b"\x03")
        output, _ = recorder.communicate(timeout=support.TIMEOUT)
        self.assertEqual(output, "interrupted once\n")
        self.assertEqual(recorder.returncode, -signal.SIGINT)
        self.assert_sampled(self.stacks(), "handle", "burn")

    def test_a_signal_to_perfprof_reaches_the_program(self):
        self.output.write_text("earlier 1\n")
        script = self.script(UNTIL_STOPPED)
        recorder = self.start([*PERFPROF, "record", "-o", self.output, script])
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        recorder.terminate()
        self.assertEqual(recorder.wait(support.TIMEOUT), -signal.SIGTERM)
        self.assert_sampled(self.stacks(), "handle", "burn")


class ChildrenTest(Case):
    def test_multiprocessing(self):
        stacks = self.record("""
            import multiprocessing
            def in_fork(): burn()
            def in_spawn(): burn()
            def in_forkserver(): burn()
            def in_parent(): burn()
            if __name__ == "__main__":
                for method in ("fork", "spawn", "forkserver"):
                    with multiprocessing.get_context(method).Pool(1) as pool:
                        pool.apply(globals()["in_" + method])
                in_parent()
        """)
        for function in ("in_fork", "in_spawn", "in_forkserver"):
            self.assert_sampled(stacks, "worker", function, "burn")
        self.assert_sampled(stacks, "<module>", "in_parent", "burn")

    def test_parent_and_child_keep_their_own_names(self):
        # Both give the next free stub to a different function.
        stacks = self.record("""
            def in_child(): burn(0.1, lambda: sorted(range(999)))
            def in_parent(): burn(0.1, lambda: sum(range(999)))
            if not os.fork():
                in_child()
                os._exit(0)
            in_parent()
            os.wait()
        """)
        self.assert_sampled(stacks, "in_child", "builtin_sorted")
        self.assert_sampled(stacks, "in_parent", "builtin_sum")
        self.assertFalse(stacks.through("in_parent", "builtin_sorted"))
        self.assertFalse(stacks.through("in_child", "builtin_sum"))

    def test_names_from_before_and_after_an_exec(self):
        stacks = self.record("""
            def before(): burn()
            def after(): burn()
            if sys.argv[1:]:
                after()
            else:
                before()
                os.execv(sys.executable, [sys.executable, __file__, "again"])
        """)
        self.assert_sampled(stacks, "before", "burn")
        self.assert_sampled(stacks, "after", "burn")

    def test_asyncio_and_threads(self):
        stacks = self.record("""
            import asyncio
            def in_thread(): burn()
            async def inner():
                for _ in range(5):
                    await asyncio.sleep(0)
                    burn(0.02)
            async def outer(): await inner()
            async def main():
                await asyncio.gather(outer(), asyncio.to_thread(in_thread))
            asyncio.run(main())
        """)
        loop = "BaseEventLoop.run_forever"
        self.assert_sampled(stacks, "<module>", loop, "outer", "inner", "burn")
        self.assert_sampled(stacks, "Thread.run", "in_thread", "burn")
        self.assert_share(
            stacks - stacks.mentioning("[stack cut"), stacks, 0.95
        )

    def test_many_short_workers_under_a_low_limit_on_descriptors(self):
        stacks = self.record(
            """
            def worker(): burn(0.004)
            def master(): burn(0.6)
            for _ in range(600):
                if not os.fork():
                    os._exit(worker() or 0)
                os.wait()
            master()
            """,
            prefix=["sh", "-c", 'ulimit -n 64; exec "$@"', "-"],
        )
        workers, master = (
            stacks.through(f, "burn").total() for f in ("worker", "master")
        )
        self.assertAlmostEqual(workers / (workers + master), 0.8, delta=0.05)
        self.assertLess(stacks.share("[unnamed Python frames]"), 0.01)

    def test_other_programs_appear_under_their_name(self):
        stacks = self.record("""
            os.system("head -c 8000000 /dev/urandom | gzip >/dev/null")
        """)
        self.assert_sampled(stacks, "[no Python code: gzip]")


class LeftoversTest(Case):
    def test_nothing_is_left_behind(self):
        home = self.folder / "home"
        home.mkdir()
        stacks = self.record(
            """
            import subprocess
            def dumping(): burn()
            say(os.getpid())
            if sys.argv[1:]:
                dumping()
            else:
                subprocess.run([sys.executable, "-Xperf_jit", __file__, "1"])
                if not os.fork():
                    say(os.getpid())
                    os._exit(0)
                os.wait()
            """,
            env=support.environment(HOME=str(home), TMPDIR=str(home)),
        )
        self.assert_sampled(stacks, "dumping", "burn")
        pids = self.result.stdout.split()
        self.assertEqual(len(pids), 3)
        for pid in pids:
            self.assertEqual(list(Path("/tmp").glob(f"*-{pid}[.-]*")), [])
        self.assertEqual(list(home.iterdir()), [])
        self.assertEqual(
            {path.name for path in self.folder.iterdir()},
            {"home", "work.py", "out.folded"},
        )

    def test_the_map_of_a_live_child_stays(self):
        self.record("""
            if pid := os.fork():
                burn()
                say(pid)
            else:
                os.closerange(0, 3)
                time.sleep(120)
        """)
        pid = int(self.result.stdout)
        try:
            self.assertRegex(
                self.result.stderr, f"Still running.*process {pid}"
            )
            self.assertIn("py::", Path(f"/tmp/perf-{pid}.map").read_text())
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            support.remove_names(pid)
