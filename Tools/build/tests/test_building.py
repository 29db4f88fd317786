"""./configure, make, and laying our files over the source."""

import shutil
import subprocess
import tarfile
from pathlib import Path

from .miniature import MiniatureTestCase


class ConfigureTests(MiniatureTestCase):
    def test_tarball(self):
        self.configure()
        self.assert_builds("hooked")

    def test_folder_is_left_alone(self):
        self.release()
        folder = self.tmp / "Python-3.13.5"
        before = sorted(folder.rglob("*"))
        self.succeed("./configure", f"--with-cpython={folder}")
        self.assert_builds("hooked")
        self.assertEqual(sorted(folder.rglob("*")), before)

    def test_out_of_tree(self):
        out = self.tmp / "out"
        out.mkdir()
        source = f"--with-cpython=../{self.release().name}"
        self.succeed("../project/configure", source, cwd=out)
        self.succeed("make", cwd=out)
        self.assertEqual(self.succeed("./python", cwd=out), "hooked")
        self.assertFalse((self.project / "build").exists())

    def test_second_base_leaves_python_alone(self):
        self.configure()
        self.assert_builds("hooked")
        self.succeed("./configure", f"--with-cpython={self.release('3.11.9')}")
        self.assert_builds("hooked")
        self.assertEqual(self.succeed("./python3.11"), "stock")

    def test_options_pass_through_and_changing_them_rebuilds(self):
        self.write({"Include/word.h": ""})
        self.configure("CFLAGS=-DWORD=__VERSION__")
        self.succeed("make")
        self.assertRegex(self.succeed("./python"), r"\d+\.\d+")
        self.configure("CFLAGS=-DWORD=__FILE__")
        self.assert_builds("../source/Python/main.c")

    def test_environment_is_read_once(self):
        self.write({"Include/word.h": ""})
        self.env["CFLAGS"] = "-DWORD=__FILE__"
        self.configure()
        del self.env["CFLAGS"]
        self.assert_builds("../source/Python/main.c")

    def test_failed_configure_keeps_the_settings(self):
        self.configure()
        source = f"--with-cpython={self.release()}"
        self.assert_fails(["./configure", source, "--with-poison"], "poisoned")
        self.assert_builds("hooked")

    def test_bad_sources(self):
        (self.tmp / "empty").mkdir()
        for value, phrase in (
            ("", "needs a value"),
            ("3.12", "Choose one of: 3.13, 3.11"),
            (self.release("3.12.1"), "CPython 3.12 is not a base"),
            (self.tmp / "absent", "is not CPython's source"),
            (self.tmp / "empty", "is not CPython's source"),
            (self.project / "LICENSE", "is not CPython's source"),
        ):
            with self.subTest(value):
                command = ["./configure", f"--with-cpython={value}"]
                self.assert_fails(command, phrase)

    def test_bad_make_variables(self):
        for arguments, phrase in (
            ("CPYTHON=2.7", "Choose one of: 3.13"),
            ("TARGET=vax", "aarch64-linux-musl"),
            ("VARIANT=clang+fast", "no variant 'fast'"),
            ("run", "SCRIPT=file.py"),
        ):
            with self.subTest(arguments):
                self.assert_fails(["make", arguments], phrase)

    def test_missing_tool(self):
        source = f"--with-cpython={self.release()}"
        tools = self.tmp / "bin"
        tools.mkdir()
        for name in "dirname", "git", "gzip", "sh", "tar":
            (tools / name).symlink_to(shutil.which(name))
        self.env["PATH"] = str(tools)
        self.assert_fails(
            ["./configure", source], "autoconf is not on PATH", "Install it"
        )
        self.assertFalse((self.build / "source").exists())

    def test_unusable_host_python(self):
        self.env["HOST_PYTHON"] = "false"
        self.assert_fails(["make"], "Python 3.11 or later")


class SourceTreeTests(MiniatureTestCase):
    def setUp(self):
        super().setUp()
        self.configure()
        self.source = self.build / "source"

    def times(self):
        files = (path for path in self.source.rglob("*") if path.is_file())
        return {path.name: path.stat().st_mtime_ns for path in files}

    def test_an_edit_touches_one_file(self):
        self.assert_builds("hooked")
        before = self.times()
        self.write({"Include/word.h": '#define WORD "edited"\n'})
        self.assert_builds("edited")
        touched = dict(self.times().items() - before.items())
        self.assertEqual(set(touched), {"word.h", ".manifest"})

    def test_deleted_files_vanish_and_replaced_ones_return(self):
        added, replaced = "Lib/added/module.py", "Include/patchlevel.h"
        original = (self.source / replaced).read_text()
        self.write({added: "", replaced: "ours"})
        self.succeed("make")
        self.assertTrue((self.source / added).exists())
        self.assertEqual((self.source / replaced).read_text(), "ours")
        (self.project / added).unlink()
        (self.project / replaced).unlink()
        self.succeed("make")
        self.assertFalse((self.source / "Lib/added").exists())
        self.assertEqual((self.source / replaced).read_text(), original)

    def test_upstream_test_is_set_aside(self):
        self.write({"Lib/test/test_perf_profiler.py": "# ours\n"})
        self.succeed("make")
        tests = self.source / "Lib/test"
        self.assertEqual(
            {path.name: path.read_text() for path in tests.iterdir()},
            {
                "test_perf_profiler.py": "# ours\n",
                "test_upstream_perf_profiler.py": "# upstream's\n",
            },
        )

    def test_our_configure_ac_regenerates_configure(self):
        self.write(
            {
                "configure.ac": 'AC_DEFINE([WORD], ["checked"], [A word.])\n',
                "Include/word.h": "",
            }
        )
        self.assert_builds("checked")

    def test_two_makes_at_once(self):
        self.write({"configure.ac": "# A change, so both must configure.\n"})
        makes = [
            subprocess.Popen(
                ["make"],
                cwd=self.project,
                env=self.env,
                stderr=subprocess.PIPE,
                text=True,
            )
            for _ in range(2)
        ]
        output = "".join(make.communicate()[1] for make in makes)
        self.assertEqual([make.returncode for make in makes], [0, 0], output)
        self.assertEqual(output.count("Configuring"), 1, output)

    def test_install_and_altinstall(self):
        self.configure("--prefix=/opt/py")
        self.succeed("make", "install", "altinstall", "DESTDIR=../stage")
        for name in "from-install", "from-altinstall":
            program = self.tmp / "stage/opt/py/bin" / name
            self.assertEqual(self.succeed(program), "hooked")

    def test_dist_holds_sources_and_notices_only(self):
        version = '#define PY_PERF_FORK_VERSION "7.8.9"\n'
        self.write({"Include/internal/pycore_perf_version.h": version})
        (self.source / "left-by-a-build.pyc").touch()
        self.succeed("make", "dist")
        top = "cpython-perf-3.13.5+7.8.9"
        with tarfile.open(self.project / f"dist/{top}.tar.gz") as archive:
            names = {str(Path(m.name).relative_to(top)) for m in archive}
        wanted = {"configure", "Include/word.h", "Misc/cpython-perf/CHANGES"}
        self.assertLessEqual(wanted, names)
        self.assertNotIn("left-by-a-build.pyc", names)

    def test_distclean(self):
        self.assert_builds("hooked")
        self.succeed("make", "distclean")
        left = {path.name for path in self.project.iterdir()}
        self.assertEqual(left & {"build", "python", "python3.13"}, set())
