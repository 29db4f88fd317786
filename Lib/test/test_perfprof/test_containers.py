"""Processes in other pid and mount namespaces."""

import os
import sys
from pathlib import Path

from perfprof.host import procfs

from . import support
from .support import PERFPROF
from .test_attach import AttachCase

# Gives the command a /tmp of its own that holds the test's files, and
# Python itself if that lives in /tmp.
ENTER = """
    mkdir private && mount -t tmpfs tmpfs private
    cp work.py libspin.so private
    [ -z "$1" ] || mount -m -R "/tmp/$1" "private/$1"
    mount -R private /tmp
    cd /tmp
    shift
    exec "$@"
"""
WORK = """
    import ctypes
    def in_worker(): burn(0.15, ctypes.CDLL("/tmp/libspin.so").spin)
    def in_master(): burn()
    def main():
        say(os.getpid())
        wait_for(sys.is_stack_trampoline_active)
        in_master()
        if not os.fork():
            in_worker()
            os._exit(0)
        os.wait()
    main()
"""


class ContainerTest(AttachCase):
    def setUp(self):
        super().setUp()
        self.script(WORK)
        self.library()
        python = Path(sys.executable).resolve()
        in_tmp = python.parts[2] if python.is_relative_to("/tmp") else ""
        self.container = [
            *support.unshared("--pid", "--mount-proc", "--kill-child"),
            *("sh", "-ec", ENTER, "-", in_tmp, str(python), "work.py"),
        ]

    def assert_all_is_named(self, stacks):
        self.assert_sampled(stacks, "<module>", "main", "in_master", "burn")
        self.assert_sampled(stacks, "main", "in_worker", "spin", "churn")

    def test_attach_to_a_container_that_exits_before_the_report(self):
        container = self.start(self.container)
        self.assertEqual(container.stdout.readline(), "1\n")
        _, pid = procfs.families([container.pid])
        self.assertNotEqual(
            os.stat(f"/proc/{pid}/root/tmp").st_dev, os.stat("/tmp").st_dev
        )
        recorder = self.attach(pid)
        self.assertEqual(container.wait(support.TIMEOUT), 0)
        self.assert_all_is_named(self.finish(recorder))

    def test_a_launched_program_starts_a_container(self):
        command = [*PERFPROF, "record", "-o", self.output, *self.container]
        self.assert_all_is_named(self.finish(self.start(command)))

    def test_waits_and_a_dump_across_namespaces(self):
        self.script("""
            import threading
            def nap(): time.sleep(999)
            threading.Thread(target=nap, name="napper", daemon=True).start()
            time.sleep(0.1)
            say("ready")
            input()
        """)
        container = self.start(self.container)
        container.stdout.readline()
        _, pid = procfs.families([container.pid])
        self.assertRegex(
            self.perfprof("dump", "-p", str(pid)).stdout,
            r"thread napper \(\d+\): sleeping\n(.*\n)*? +nap \(/tmp/work.py:",
        )
        stacks = self.finish(self.attach(pid, "-d", "0.3", "--mode", "wall"))
        self.assertAlmostEqual(
            stacks.share("nap", "[sleeping]"), 0.5, delta=0.03
        )

    def test_plain_perf_with_the_map_copied_out(self):
        self.script(WORK + "    os.system('cat /tmp/perf-1.map >&2')")
        command = [
            "perf",
            "record",
            "-Nq",
            "-F",
            "999",
            *support.clock_event(),
        ]
        command += ["--call-graph", "dwarf", "-o", "perf.data"]
        result = support.run(
            [*command, *self.container],
            cwd=self.folder,
            env=support.environment(PYTHONPERFSUPPORT="1"),
            check=True,
        )
        (self.folder / "perf-1.map").write_text(result.stderr)
        self.perfprof("report", "-o", self.output)
        self.assert_sampled(self.stacks(), "<module>", "in_master", "burn")
