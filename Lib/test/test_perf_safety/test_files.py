"""Whatever is, or happens, at the file's path."""

import errno
import os
import shlex
import stat
import sys

from test.perf_support.case import PerfCase, for_both_backends, tool
from test.perf_support.formats import path_of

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
class FileTest(PerfCase):
    def after_shell(self, setup, source, private_tmp=False):
        """Run a program in the very process that ran `setup`.

        In `setup`, $FILE is the path that the program will want.
        """
        python = self.python(source)
        prefix = []
        if private_tmp:
            # The program's own folder may be about to vanish under a mount.
            with open(self.script) as file:
                python[-1:] = ["-c", file.read()]
            prefix = [tool("unshare"), "--mount", "--map-root-user"]
        path = path_of(self.backend, "$$")
        script = f"set -e; FILE={path}; rm -f $FILE; {setup}; "
        script += f"exec {shlex.join(python)}"
        return self.execute([*prefix, "sh", "-c", script])

    def assert_refused(self, setup, cause, code, **keywords):
        process = self.after_shell(setup, REFUSED, **keywords)
        self.assert_one_warning(process, cause)
        self.assertEqual(process.out, f"{code}\n")

    def with_tmp(self, options):
        """Set-up that puts a new /tmp in place, with the build still there."""
        build = os.path.dirname(os.path.realpath(sys.executable))
        setup = f"mkdir new; mount -t tmpfs -o {options} none new"
        if build.startswith("/tmp/"):
            top = build.split("/")[2]
            setup += f"; mkdir new/{top}; mount --rbind /tmp/{top} new/{top}"
        return f"{setup}; mount --rbind new /tmp"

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
        setup = self.with_tmp("size=4k") + "; head -c 4096 /dev/zero >/tmp/x"
        self.assert_refused(setup, "No space", errno.ENOSPC, private_tmp=True)

    def test_tmp_that_fills_up(self):
        process = self.after_shell(
            self.with_tmp("size=1m"),
            """
            check()
            for i in range(20000):
                assert make_function(f"f{i}" + "_" * 77)(lambda: i) == i
            assert 1000 < len(own_names()) < 20000  # and all of them whole
            """,
            private_tmp=True,
        )
        self.assert_one_warning(process, "No space")

    def test_names_that_did_not_fit_are_written_once_there_is_room(self):
        process = self.after_shell(
            self.with_tmp("size=1m"),
            """
            check()
            source = "".join(f"class C{n}: run()\\n" for n in range(200))
            def run_classes(run):
                exec(compile(source, "_" * 99, "exec"), {"run": run})
            ballast = os.open("/tmp/ballast", os.O_CREAT | os.O_WRONLY)
            os.write(ballast, bytes(1 << 20))
            run_classes(int)
            os.ftruncate(ballast, 0)
            run_classes(check)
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

            # What only the file held is gone, and is named again.
            for damage in (
                lambda: os.truncate(own_path(), 0),
                lambda: (os.closerange(3, 65536), os.unlink(own_path())),
            ):
                damage()
                make_function(f"new_{id(damage)}")(int)
                assert old(shown)[0] == "old"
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
