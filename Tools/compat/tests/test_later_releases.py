"""3.11's hooks apply to its latest release, as far as that can be had.

Debian serves the source of 3.11.2 alone. conda-forge's build of the latest one
has its headers, its library and its Makefile.
"""

import shutil
import unittest

from Tools.build.files import ROOT
from Tools.build.host import run
from Tools.compat.subject import SubjectTest


class LatestReleaseTest(SubjectTest):
    def test_the_hooks_apply_to_its_installed_files(self):
        stock = self.subject.stock
        library = stock / "lib/python3.11"
        release = run([stock / "bin/python3", "-V"]).rpartition(".")[2]
        self.assertGreaterEqual(int(release), 9)
        shutil.copytree(self.subject.stock_headers, self.folder / "Include")
        shutil.copytree(library / "venv", self.folder / "Lib/venv")
        for module in library.glob("*.py"):
            shutil.copy(module, self.folder / "Lib")
        [makefile] = library.glob("config-3.11-*/Makefile")
        shutil.copy(makefile, self.folder / "Makefile.pre.in")
        chosen = [
            f"--include={p}" for p in ("Include/*", "Lib/*", "Makefile*")
        ]
        for patch in sorted((ROOT / "patches/3.11").glob("*.patch")):
            run(["git", "apply", *chosen, patch], cwd=self.folder)
        for name, text in (
            ("Makefile.pre.in", "test/test_perfprof"),
            ("Include/cpython/code.h", "_co_perf_stub"),
            ("Lib/subprocess.py", "_perf_options"),
        ):
            self.assertIn(text, (self.folder / name).read_text())


def load_tests(loader, tests, pattern):
    is_311 = SubjectTest.subject.ours.series == "3.11"
    return tests if is_311 else unittest.TestSuite()
