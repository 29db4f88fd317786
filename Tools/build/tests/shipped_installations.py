"""What users get, tried with this checkout and the caches out of reach.

make test-packages runs these.  They build CPython, and so take minutes.
"""

import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from Tools.build import host, source
from Tools.build.files import ROOT, build_root, cache_root

from .miniature import write_files

PROGRAM = """\
import time
def simmer_gently():
    while time.process_time() < 0.5:
        sum(range(1000))
simmer_gently()
"""
EXTENSION = """\
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "spam", "in C"};
PyMODINIT_FUNC PyInit_spam(void) { return PyModule_Create(&definition); }
"""
BUILD_EXTENSION = """\
import shlex, subprocess, sysconfig
var = sysconfig.get_config_var
command = " ".join(map(var, ["LDSHARED", "CFLAGS", "CCSHARED"]))
output = "spam" + var("EXT_SUFFIX")
subprocess.check_call(
    [*shlex.split(command), "-I", var("INCLUDEPY"), "spam.c", "-o", output]
)
import spam
print(spam.__doc__)
"""
BUILD_SETTINGS = """\
import sysconfig
for name in "AR CC CXX CFLAGS CPPFLAGS LDFLAGS LDSHARED LINKCC OPT".split():
    print(sysconfig.get_config_var(name))
"""
EMBEDDER = """\
#include <Python.h>
int main(void) {
    Py_Initialize();
    return PyRun_SimpleString("import ssl; print('embedded', flush=True)");
}
"""


class InstallationChecks:
    """The tests of every route.  A subclass sets `prefix`."""

    @classmethod
    def setUpClass(cls):
        cls.tmp = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.hidden = [build_root(), ROOT, cache_root()]
        write_files(
            cls.tmp,
            {"program.py": PROGRAM, "spam.c": EXTENSION, "app.c": EMBEDDER},
        )

    @classmethod
    def isolated(cls, *command, cwd=None):
        """Run with no network, and empty folders over the hidden ones."""
        mounts = [
            f"mount -t tmpfs x {shlex.quote(str(p))}" for p in cls.hidden
        ]
        unshare = host.namespace_prefix(" && ".join(mounts))
        done = subprocess.run(
            [*unshare, *command],
            cwd=cwd or cls.tmp,
            env={"PATH": os.environ["PATH"], "HOME": str(cls.tmp)},
            capture_output=True,
            text=True,
            timeout=1800,
        )
        if done.returncode != 0:
            raise AssertionError(done.stdout[-3000:] + done.stderr[-3000:])
        return done.stdout.strip()

    def python(self, *arguments):
        return self.isolated(self.prefix / "bin/python3", *arguments)

    def test_checkout_is_out_of_reach(self):
        code = f"import os; print(os.path.exists({str(ROOT / 'Makefile')!r}))"
        self.assertEqual(self.python("-c", code), "False")

    def test_records_a_flame_graph(self):
        self.python("-m", "perfprof", "record", "-o", "it.html", "program.py")
        page = (self.tmp / "it.html").read_text()
        self.assertIn("simmer_gently", page)
        script = next(self.prefix.rglob("d3-hierarchy.min.js")).read_text()
        self.assertIn(script.splitlines()[1][:80], page)

    def test_standard_modules_and_prefix(self):
        code = "import ctypes, ssl, sys, zlib; print(sys.prefix)"
        self.assertEqual(self.python("-c", code), str(self.prefix))

    def test_pip_and_venv(self):
        pip = self.isolated(self.prefix / "bin/pip3", "--version")
        self.assertIn(f"from {self.prefix}/lib", pip)
        self.python("-m", "venv", "env")
        pip = self.isolated("env/bin/pip", "--version")
        self.assertIn(f"from {self.tmp}/env/lib", pip)

    def test_extension_builds_with_frame_pointers(self):
        self.assertEqual(self.python("-c", BUILD_EXTENSION), "in C")
        flags = self.isolated(self.prefix / "bin/python3-config", "--cflags")
        self.assertIn("-fno-omit-frame-pointer", flags)

    def test_symbols_are_kept(self):
        libraries = self.prefix.glob("lib/libpython3.*.so")
        for binary in *libraries, self.prefix / "bin/python3":
            self.assertRegex(self.isolated("nm", binary), r" t builtin_sum\b")


class PackageTests(InstallationChecks, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.tarball = Path(os.environ["TESTED_PACKAGE"])
        host.run(["tar", "-xf", cls.tarball], cwd=cls.tmp)
        top = cls.tmp / cls.tarball.name.removesuffix(".tar.gz")
        # Used once before the move, so that stale caches would show.
        cls.isolated(top / "bin/python3", "-m", "sysconfig")
        cls.prefix = top.rename(cls.tmp / "moved")

    def test_name_and_layout(self):
        code = "import platform; print(platform.python_version())"
        version = f"{self.python('-c', code)}+{source.fork_version()}"
        top = f"cpython-perf-{version}-{host.triplet()}"
        names = host.run(["tar", "-tf", self.tarball]).splitlines()
        self.assertEqual({name.split("/")[0] for name in names}, {top})
        for notice in "CHANGES", "LICENSE", "LICENSE.CPython":
            self.assertIn(f"{top}/share/doc/cpython-perf/{notice}", names)

    def test_sysconfig_forgets_the_build_host(self):
        settings = self.python("-m", "sysconfig")
        self.assertIn(f'LIBDIR = "{self.prefix}/lib"', settings)
        for folder in "/relocatable-prefix", build_root(), cache_root():
            self.assertNotIn(str(folder), settings)

    def test_the_tuning_compiler_does_not_leak(self):
        config = self.prefix / "bin/python3-config"
        flags = self.isolated(config, "--cflags", "--ldflags", "--embed")
        for text in flags, self.python("-c", BUILD_SETTINGS):
            self.assertNotRegex(text, "clang|llvm|lld|profile-|profclang|lto")

    def test_venv_of_copies(self):
        self.assertNotIn(
            "libpython", self.isolated("ldd", self.prefix / "bin/python3")
        )
        self.python("-m", "venv", "--copies", "--without-pip", "copies")
        code = "import ssl, sys; print(sys.prefix)"
        prefix = self.isolated("copies/bin/python", "-c", code)
        self.assertEqual(prefix, str(self.tmp / "copies"))

    def test_addresses_are_randomised(self):
        seen = {self.python("-c", "print(id(None))") for _ in range(4)}
        self.assertGreater(len(seen), 1)

    def test_embedding_through_pkg_config(self):
        pc_file = self.prefix / "lib/pkgconfig/python3-embed.pc"
        flags = self.isolated("pkg-config", "--cflags", "--libs", pc_file)
        rpath = f"-Wl,-rpath,{self.prefix}/lib"
        self.isolated("gcc", "app.c", "-o", "app", rpath, *flags.split())
        home = f"PYTHONHOME={self.prefix}"
        self.assertEqual(self.isolated("env", home, "./app"), "embedded")

    def test_script_runs_through_a_link(self):
        (self.tmp / "link").symlink_to(self.prefix / "bin/pydoc3")
        self.assertIn("len(obj", self.isolated("./link", "len"))


class CloneTests(InstallationChecks, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        clone, cls.prefix = cls.tmp / "clone", cls.tmp / "installed"
        host.run(["git", "clone", ROOT.as_uri(), clone])
        host.run(["sh", "configure", f"--prefix={cls.prefix}"], cwd=clone)
        host.run(["make", "install"], cwd=clone)
        # Made while the clone is in sight, as it is to its user.
        host.run(["./python", "-m", "venv", cls.tmp / "v"], cwd=clone)
        cls.pip_in_venv = host.run([cls.tmp / "v/bin/pip", "--version"])
        cls.hidden.append(clone)

    def test_venv_made_in_the_checkout(self):
        self.assertIn(f"from {self.tmp}/v/lib", self.pip_in_venv)

    def test_dwarf_tests_need_no_more_than_make(self):
        command = ["-m", "test", "test_perf_profiler", "-m", "*Dwarf*"]
        self.assertIn("Result: SUCCESS", self.python(*command))


class DistTests(InstallationChecks, unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        tarball = Path(os.environ["TESTED_DIST"])
        host.run(["tar", "-xf", tarball], cwd=cls.tmp)
        tree = cls.tmp / tarball.name.removesuffix(".tar.gz")
        broken = cls.tmp / "broken-tools"
        broken.mkdir()
        for tool in "autoconf", "autoheader", "git", "npm", "python3":
            (broken / tool).symlink_to("/bin/false")
        path = f"PATH={host.path_with(broken)}"
        cls.prefix = cls.tmp / "installed"
        for step in (
            f"./configure --prefix={cls.prefix} OPT=-O0",
            f"make -j{host.jobs()}",
            "make install",
        ):
            cls.isolated("env", path, *step.split(), cwd=tree)
        cls.hidden.append(tree)
