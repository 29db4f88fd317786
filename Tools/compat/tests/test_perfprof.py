"""perfprof on stock packages and servers, and its files in Go's pprof."""

import http.client
import json
import re
import signal
import socket
import subprocess
import time
from collections import Counter
from contextlib import closing

from Tools.build import packages
from Tools.build.host import run
from Tools.compat import sampling
from Tools.compat.subject import PROGRAMS, SubjectTest

ALARM = "of the profile"  # in each note on missing frames


class PerfprofTest(SubjectTest):
    def command(self, *arguments):
        return [self.python, "-m", "perfprof", *arguments]

    def perfprof(self, *arguments):
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=sampling.TIME_LIMIT,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def record(self, *arguments):
        return self.perfprof("record", "-o", "out.folded", *arguments)

    def samples(self, pattern=""):
        """How many have a folded stack that matches."""
        lines = (self.folder / "out.folded").read_text().splitlines()
        matching = filter(re.compile(pattern).search, lines)
        return sum(int(line.rpartition(" ")[2]) for line in matching)

    def assert_nearly_all(self, part, whole, least=0.99):
        self.assertGreater(self.samples(whole), 30)
        self.assertGreaterEqual(
            self.samples(part), least * self.samples(whole)
        )


class LibraryTest(PerfprofTest):
    def check_share(self, library):
        done = self.record(PROGRAMS / "true_shares.py", library)
        share = self.samples(r"^<module> .*;in_library ") / self.samples()
        self.assertAlmostEqual(share, float(done.stdout), delta=0.03)
        self.assertLess(
            self.samples(r"^\[(callers|stack)"), self.samples() / 99
        )

    def test_openblas(self):
        self.check_share("matmul")

    def test_numba(self):
        self.check_share("numba")

    def test_a_greenlet_is_a_root(self):
        done = self.record(PROGRAMS / "true_shares.py", "gevent")
        self.assert_nearly_all(r"^in_greenlets.<locals>.job ", r"\.job ")
        self.assertNotRegex(done.stderr, ALARM)

    def test_a_greenlet_parked_deep_leaves_the_others_their_names(self):
        self.record("--view=python", PROGRAMS / "use_greenlet.py", "parked")
        self.assertGreater(self.samples(r"^checkpoint .*;shallow "), 20)
        self.assertGreater(self.samples(r"\[Python frames omitted\] \d"), 20)
        self.assertLess(self.samples(r"dive [^;]*$"), 5)

    def test_a_stock_python_gets_native_frames_and_a_note(self):
        python = self.subject.stock / "bin/python3"
        done = self.record(python, "-c", "sum(range(30_000_000))")
        self.assertGreater(self.samples("builtin_sum"), 30)
        self.assertIn("of the profile is of a stock Python", done.stderr)

    def test_a_block_under_pytest(self):
        (self.folder / "test_it.py").write_text(
            "import perfprof\n"
            "def test_block():\n"
            "    with perfprof.record('out.folded'):\n"
            "        sum(range(30_000_000))\n"
        )
        command = [self.python, "-m", "pytest", "-q", "test_it.py"]
        run(command, cwd=self.folder, env=self.environment)
        self.assert_nearly_all("test_block .*builtin_sum", "", 0.9)


class PprofTest(PerfprofTest):
    def test_go_gives_our_totals(self):
        packages.provide("go", "golang-go")
        (self.folder / "app.py").write_text(
            "def hot():\n"
            "    sum(range(20_000_000))\n"
            "    sum(range(10_000_000))\n"
            "hot()\n"
        )
        options = "-o", "it.pb.gz", "--sort=total"
        ours = self.record(*options, "app.py").stderr

        def seconds(pattern, text):
            self.assertRegex(text, pattern)
            return float(re.search(pattern, text)[1])

        pprof = ["go", "tool", "pprof", "-symbolize=none", "-unit=ms"]
        top = run([*pprof, "-top", "it.pb.gz"], cwd=self.folder)
        listing = run([*pprof, "-list=hot", "it.pb.gz"], cwd=self.folder)
        for theirs, text, our_row in (
            (r"([\d.]+)ms +\S+ +hot\b", top, r"([\d.]+) s +\S+% +\S+%  hot "),
            (r"([\d.]+)ms +2: +sum", listing, r"([\d.]+) s .*app.py:2\)"),
        ):
            self.assertAlmostEqual(
                seconds(theirs, text) / 1000,
                seconds(our_row, ours),
                delta=0.002,
            )


class ServerTest(PerfprofTest):
    def serve(self, *arguments):
        """`{fd}` in an argument is the listening socket."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port, fd = listener.getsockname()[1], listener.fileno()
            words = (word.format(fd=fd) for word in arguments)
            command = [self.python, "-m", *words]
            self.server = self.enterContext(
                sampling.started(command, self.folder, self.environment, (fd,))
            )

    def get(self, path):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        with closing(client):
            client.request("GET", path)
            return json.load(client.getresponse())

    def attach(self, paths, *options):
        """Record while requests go on; return what is printed."""
        command = self.command("record", "-p", str(self.server.pid), *options)
        command += ["-o", "out.folded"]
        with sampling.started(command, self.folder, self.environment) as tool:
            end = time.monotonic() + 6
            while time.monotonic() < end:
                for path in paths:
                    self.get(path)
            tool.send_signal(signal.SIGINT)
            return "".join(tool.communicate(timeout=60))

    def line_of(self, comment):
        lines = (PROGRAMS / "slow_api.py").read_text().splitlines()
        [number] = (n for n, line in enumerate(lines, 1) if comment in line)
        return rf"slow_api.py:{number}\)"

    def check_fastapi(self, loop):
        self.serve(
            "uvicorn", "--fd={fd}", f"--loop={loop}", "--log-level=error",
            "slow_api:app",
        )  # fmt: skip
        self.get("/checkout")
        paths = "/checkout", "/report", "/stock"
        text = self.attach(paths, "--by=line")
        # A call to C that spans the attach may end before it can be read.
        self.assertLess(self.samples(r"\[(unnamed|callers|stack)"), 60)
        self.assert_nearly_all(
            r"^_run_module_as_main .*;checkout .*;price ", ";price ", 0.8
        )
        self.assertRegex(
            text, rf" line\n(.*\n)?.*{self.line_of('the hot line')}"
        )

        text = self.attach(paths, "--mode=wall", "--by=line")
        for comment, wait in (
            ("blocks the event loop", "sleeping"),
            ("waits for the other thread", "waiting for a lock"),
        ):
            self.assert_nearly_all(
                rf"{self.line_of(comment)}.*\[{wait}\]",
                rf";(report|stock) .*\[{wait}\]",
                0.9,
            )
        blocker = self.line_of("blocks the event loop")
        self.assertRegex(text, rf"blocking an event loop\n.*{blocker}")
        self.assertRegex(
            text, rf"GIL meanwhile\n.*{self.line_of('holds the GIL')}"
        )

    def test_fastapi_on_asyncio(self):
        self.check_fastapi("asyncio")

    def test_fastapi_on_uvloop(self):
        self.check_fastapi("uvloop")

    def test_the_slow_worker_of_three_stands_out(self):
        self.serve(
            "gunicorn", "--bind=fd://{fd}", "--no-control-socket",
            "--workers=3", "web_app:app",
        )  # fmt: skip
        workers = Counter()
        while len(workers) < 3:
            workers.update(self.get("/pid"))
        for pid in workers:
            self.addCleanup(sampling.remove_files, pid)
        [(slow, _)] = workers.most_common(1)
        text = self.attach([f"/slow/{slow}"], "--mode=wall", "--by=process")
        self.assert_nearly_all(
            rf"^process {slow};.*;slow .*sleeping", ";slow .*sleeping", 1
        )
        self.assertEqual(re.search(r"=== process (\d+)", text)[1], str(slow))
