"""A copy of the driver with a miniature CPython that builds in a second."""

import functools
import hashlib
import http.server
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import unittest
from pathlib import Path

from Tools.build.files import ROOT

MAIN_C = """\
#include <stdio.h>
#include "pyconfig.h"

static const char *greeting = "stock";

static const char *ending = "";

int main(void)
{
    printf("%s%s", greeting, ending);
}
"""
CONFIGURE_AC = """\
AC_INIT([python], [3])
AC_CONFIG_HEADERS([pyconfig.h])
AC_PROG_CC
AC_ARG_WITH([poison], [], [AC_MSG_ERROR([poisoned])])
m4_sinclude([configure.perf.ac])
AC_CONFIG_FILES([Makefile:Makefile.pre.in])
AC_OUTPUT
"""
MAKEFILE = """\
python: @srcdir@/Python/main.c $(wildcard @srcdir@/Include/*.h)
\t@CC@ @CFLAGS@ -I. -I@srcdir@/Include -o $@ $<
install altinstall: python
\tmkdir -p $(DESTDIR)@prefix@/bin
\tcp python $(DESTDIR)@prefix@/bin/from-$@
"""
HOOK = """\
Greet with our own word.

diff --git a/Python/main.c b/Python/main.c
--- a/Python/main.c
+++ b/Python/main.c
@@ -3,3 +3,4 @@
 
-static const char *greeting = "stock";
+#include "word.h"
+static const char *greeting = WORD;
 
"""  # noqa: W293


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def pack(folder, tarball):
    with tarfile.open(tarball, f"w:{tarball.suffix[1:]}") as archive:
        archive.add(folder, folder.name)
    return tarball


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


class MiniatureTestCase(unittest.TestCase):
    def setUp(self):
        self.tmp = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.project = self.tmp / "project"
        self.build = self.project / "build/3.13"
        shutil.copytree(ROOT / "Tools/build", self.project / "Tools/build")
        shutil.copytree(ROOT / "Misc", self.project / "Misc")
        for name in "configure", "Makefile", "LICENSE":
            shutil.copy(ROOT / name, self.project)
        self.write(
            {
                "patches/3.13/10-greeting.patch": HOOK,
                "Include/word.h": '#define WORD "hooked"\n',
            }
        )
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.tmp),
            "CPYTHON_PERF_CACHE": str(self.tmp / "cache"),
            "DEBIAN_MIRROR": "none",
            "HOST_PYTHON": os.path.realpath(sys.executable),
            "INSTALL_PACKAGES": "no",
        }

    def write(self, files):
        write_files(self.project, files)

    def release(self, version="3.13.5", main_c=MAIN_C):
        """Make a source folder, with a tarball of it alongside."""
        folder = self.tmp / f"Python-{version}"
        write_files(
            folder,
            {
                "Include/patchlevel.h": f'#define PY_VERSION "{version}"\n',
                "Lib/test/test_perf_profiler.py": "# upstream's\n",
                "LICENSE": "upstream's licence\n",
                "Makefile.pre.in": MAKEFILE,
                "Python/main.c": main_c,
                "aclocal.m4": "",
                "configure.ac": CONFIGURE_AC,
            },
        )
        return pack(folder, self.tmp / f"{folder.name}.tar.gz")

    def serve(self, folder):
        handler = functools.partial(QuietHandler, directory=folder)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def attempt(self, *command, cwd=None):
        return subprocess.run(
            command,
            cwd=cwd or self.project,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )

    def succeed(self, *command, cwd=None):
        done = self.attempt(*command, cwd=cwd)
        self.assertEqual(done.returncode, 0, done.stdout)
        return done.stdout

    def assert_fails(self, command, *phrases):
        done = self.attempt(*command)
        self.assertNotEqual(done.returncode, 0, done.stdout)
        self.assertNotIn("Traceback", done.stdout)
        for phrase in phrases:
            self.assertIn(phrase, done.stdout)
        self.assertEqual(list(self.tmp.rglob(".new-*")), [])

    def configure(self, *options):
        source = f"--with-cpython={self.release()}"
        self.succeed("./configure", source, *options)

    def assert_builds(self, greeting):
        self.succeed("make")
        self.assertEqual(self.succeed("./python"), greeting)
