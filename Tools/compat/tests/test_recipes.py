"""The commands in Doc/profiling.md, on this host's perf and the newest."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from pathlib import Path

from Tools.build import tools
from Tools.build.files import ROOT
from Tools.compat import sampling
from Tools.compat.subject import SubjectTest

# Prints the shares of hot()'s two lines. Turns of one length could fall in
# step with perf's period.
PROGRAM = """\
import os, random, sys, time; size = random.Random(1).randrange
def hot(end, spent=[0, 0]):
    while (start := time.process_time()) < end:
        sum(range(size(180_000)))
        middle = time.process_time()
        sum(range(size(60_000)))
        spent[0] += middle - start
        spent[1] += time.process_time() - middle
    return spent
spent = hot(float(sys.argv[1]))
print(os.getpid(), *(s / time.process_time() for s in spent), flush=True)
os._exit(0)
"""


def recipe(words):
    manual = (ROOT / "Doc/profiling.md").read_text()
    return re.search(rf"(?m)^perf.*{re.escape(words)}.*", manual)[0]


class RecipeTest(SubjectTest):
    def setUp(self):
        super().setUp()
        (self.folder / "app.py").write_text(PROGRAM)
        self.environment["HOME"] = str(self.folder)
        self.environment.pop("PERF_CONFIG", None)

    def shell(self, command):
        return subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
            timeout=sampling.TIME_LIMIT,
            check=True,
        ).stdout

    def record(self, options):
        # Long enough that start-up's unsampled time in the kernel is slight.
        pid, *shares = self.shell(
            "perf record -q -o perf.data -k1 -g -e cpu-clock:u "
            f"--user-callchains {self.python} {options} app.py 2"
        ).split()
        self.addCleanup(sampling.remove_files, int(pid))
        return list(map(float, shares))

    def assert_share(self, report, name, share):
        row = re.search(rf"(?m)^ *([\d.]+)% .* {re.escape(name)} *$", report)
        self.assertIsNotNone(row, report)
        self.assertAlmostEqual(float(row[1]) / 100, share, delta=0.03)

    def check_reports(self, shares):
        for words in "-s parent", "-s sym | grep":
            report = self.shell(recipe(words))
            for line, share in shares.items():
                name = f"py::hot:{self.folder}/app.py{line}"
                self.assert_share(report, name, share)

    def test_report_by_line(self):
        first, second = self.record("-X perf_lines")
        self.check_reports({":4": first, ":6": second})

    def test_report_by_function(self):
        self.check_reports({"": sum(self.record("-X perf"))})

    def record_source_lines(self):
        # addr2line would take minutes over the interpreter's own lines.
        self.shell(f"objcopy --strip-debug {self.python} stripped")
        self.python = f"""bash -c 'exec -a {self.python} ./stripped "$@"' -"""
        shares = self.record("-X perf_jit -X perf_lines")
        self.shell(recipe("inject"))
        self.shell(recipe("config"))
        return dict(zip(("app.py:4", "app.py:6"), shares, strict=True))

    def test_script_with_source_lines(self):
        shares = self.record_source_lines()
        samples = self.shell(recipe("ip,sym,srcline")).strip().split("\n\n")
        for line, share in shares.items():
            count = sum(f" {line}\n" in sample for sample in samples)
            self.assertAlmostEqual(count / len(samples), share, delta=0.03)

    def start(self, command, **options):
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, **options
        )
        self.addCleanup(sampling.remove_files, process.pid)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def test_top(self):
        app = self.start([self.python, "-X", "perf_lines", "app.py", "100"])
        names = Path(f"/tmp/perf-{app.pid}.map")
        while not (names.exists() and "py::hot:" in names.read_text()):
            time.sleep(0.01)
        screen, terminal = pty.openpty()
        for descriptor in screen, terminal:
            self.addCleanup(os.close, descriptor)
        termios.tcsetwinsize(screen, (50, 200))
        self.environment |= {"PID": str(app.pid), "TERM": "xterm"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        self.start(["sh", "-c", f"exec {recipe('top')}"], **streams)
        shown, deadline = b"", time.monotonic() + sampling.TIME_LIMIT
        while not re.search(rb"py::hot:\S+/app.py:4", shown):
            self.assertLess(time.monotonic(), deadline, shown[-2000:])
            if select.select([screen], [], [], 1)[0]:
                shown += os.read(screen, 1 << 16)


class NewestRecipeTest(RecipeTest):
    def setUp(self):
        super().setUp()
        perf = tools.newest_perf()
        self.environment["PATH"] = f"{perf.parent}:{os.environ['PATH']}"

    def test_report_by_source_line(self):
        shares = self.record_source_lines()
        report = self.shell(recipe("-s srcline"))
        for line, share in shares.items():
            self.assert_share(report, line, share)
