"""Whatever is, or happens, at the file's path."""

import errno
import os
import shlex
import stat

from test.perf_support.case import PerfCase, for_both_backends
from test.perf_support.formats import path_of
from test.perf_support.shell import ShellCase

# The program runs on, and activation raises.
REFUSED = """
    assert not sys.is_stack_trampoline_active()
    try:
        activate()
    except OSError as error:
        assert not sys.is_stack_trampoline_active()
        print(error.errno)
"""


@for_both_backends
class FileTest(ShellCase):
    def assert_refused(self, setup, cause, code, **keywords):
        process = self.after_shell(setup, REFUSED, **keywords)
        self.assert_one_warning(process, cause)
        self.assertEqual(process.out, f"{code}\n")

    def victim(self):
        with open(f"{self.folder}/victim") as file:
            return file.read()

    def test_older_file_is_started_afresh(self):
        setup = "echo 10 1 stale >$FILE; touch -d '2 seconds ago' $FILE"
        process = self.after_shell(setup, "check()")
        self.assertNotIn("stale", self.names(process.pid))

    def test_mode_under_any_umask(self):
        for setup in "umask 0", "umask 777", ": >$FILE; chmod 666 $FILE":
            with self.subTest(setup):
                pid = self.after_shell(setup, "check()").pid
                mode = os.stat(path_of(self.backend, pid)).st_mode
                self.assertEqual(stat.S_IMODE(mode), 0o600)

    def test_symbolic_link(self):
        setup = "echo precious >victim; ln -s $PWD/victim $FILE"
        self.assert_refused(setup, "symbolic link", errno.ELOOP)
        self.assertEqual(self.victim(), "precious\n")

    def test_hard_link(self):
        setup = self.with_tmp("rw") + "; : >/tmp/other; ln /tmp/other $FILE"
        self.assert_refused(setup, "hard link", errno.EMLINK, private_tmp=True)

    def test_fifo(self):
        self.assert_refused("mkfifo $FILE", "regular file", errno.EEXIST)

    def test_file_of_another_user(self):
        foreign = "/etc/passwd"
        if os.geteuid() == 0:
            foreign = f"{self.folder}/victim"
            open(foreign, "w").close()
            os.chown(foreign, 65534, 65534)
        size = os.path.getsize(foreign)
        setup = f": >$FILE; mount --bind {foreign} $FILE"
        self.assert_refused(
            setup, "another user", errno.EPERM, private_tmp=True
        )
        self.assertEqual(os.path.getsize(foreign), size)

    def test_read_only_tmp(self):
        setup = self.with_tmp("rw") + "; mount -o remount,bind,ro /tmp"
        self.assert_refused(setup, "Read-only", errno.EROFS, private_tmp=True)

    def test_missing_tmp_in_a_forked_child(self):
        process = self.after_shell(
            "mkdir root",
            """
            os.chroot("root")
            def child():
                assert not sys.is_stack_trampoline_active()
                try:
                    activate()
                except FileNotFoundError:
                    print("raised")
            in_child(child)
            """,
            private_tmp=True,
        )
        self.assert_one_warning(process, "No such file")
        self.assertEqual(process.out, "raised\n")

    def test_tmp_that_is_full_from_the_start(self):
        process = self.after_shell(
            self.with_tmp("size=2m") + "; head -c 2M /dev/zero >/tmp/x",
            """
            assert sys.is_stack_trampoline_active()
            assert not os.path.exists(own_path())
            try:
                activate()
            except OSError as error:
                print(error.errno)
            os.unlink("/tmp/x")
            activate()
            check()
            """,
            private_tmp=True,
        )
        self.assert_one_warning(process, "No space")
        self.assertEqual(process.out, f"{errno.ENOSPC}\n")

    def test_tmp_that_fills_up(self):
        process = self.after_shell(
            self.with_tmp("size=2m"),
            """
            check()
            for i in range(20000):
                assert make_function(f"f{i}" + "_" * 77)(lambda: i) == i
            assert 500 < len(own_names()) < 20000  # and all of them whole
            """,
            private_tmp=True,
        )
        self.assert_one_warning(process, "No space")

    def test_names_that_did_not_fit_are_written_once_there_is_room(self):
        process = self.after_shell(
            self.with_tmp("size=8m"),
            """
            import time
            check()
            functions = [make_function(f"f{n}") for n in range(300)]
            ballast = os.open("/tmp/ballast", os.O_CREAT | os.O_WRONLY)
            os.write(ballast, bytes(8 << 20))
            for function in functions:
                function(int)
            size, deadline = os.path.getsize(own_path()), time.time() + 10
            os.ftruncate(ballast, 0)
            while os.path.getsize(own_path()) == size:
                assert time.time() < deadline
            assert sum(n.endswith("<made>") for n in own_names()) == 300
            functions[-1](check)
            """,
            private_tmp=True,
        )
        self.assert_one_warning(process, "No space")

    def test_file_that_is_deleted_or_emptied(self):
        self.run_quietly("""
            old = make_function("old")
            old(check)
            os.unlink(own_path())
            old(lambda: make_function("after_deletion")(check))

            for damage in (
                lambda: os.truncate(own_path(), 0),
                lambda: (os.closerange(3, 65536), os.unlink(own_path())),
            ):
                damage()
                make_function(f"new_{id(damage)}")(int)
                old(check)
        """)

    def test_link_planted_later(self):
        process = self.execute(
            self.python("""
                with open("victim", "w") as file:
                    file.write("precious")
                def plant():
                    os.unlink(own_path())
                    os.symlink(os.path.abspath("victim"), own_path())
                plant()
                print(sum(make_function(f"f{i}")(lambda: 1) for i in range(9)))
            """)
        )
        self.assert_one_warning(process, "symbolic link")
        self.assertEqual((process.out, self.victim()), ("9\n", "precious"))

    def test_noexec_tmp(self):
        setup = self.with_tmp("noexec")
        if self.backend == "perf_jit":
            self.assert_refused(setup, "noexec", errno.EPERM, private_tmp=True)
        else:
            process = self.after_shell(setup, "check()", private_tmp=True)
            self.assertEqual(process.err, "")


class SharedMapTest(PerfCase):
    def test_entries_of_this_process_are_kept(self):
        python = shlex.join(self.python("check()"))
        script = f"echo 10 1 other_jit >/tmp/perf-$$.map; exec {python}"
        for _ in range(10):
            pid = self.execute(["sh", "-c", script]).pid
            self.assertEqual(self.names(pid)[0], "other_jit")
