"""`report`, on what plain perf records."""

import os
import random
import signal
import sys
import tracemalloc

import perfprof
from perfprof.perfdata.header import MAGIC, PIPE_HEADER
from test.perf_support.case import NEWER_PERF, tool

from . import support
from .support import Case, Stacks, clock_event
from .synthetic import Recording

WORK = """
    import zlib
    DATA = os.urandom(9999)
    def squeeze(): burn(0.1, lambda: zlib.compress(DATA))
    def handle(): burn()
    say(os.getpid())
    handle()
    squeeze()
"""
DWARF = ["--call-graph", "dwarf"]


class RecordingCase(Case):
    def setUp(self):
        super().setUp()
        self.data = self.folder / "perf.data"

    def perf_record(self, *options, perf="perf", switch="-Xperf"):
        command = [perf, "record", "-N", "-F", "999", *clock_event()]
        command += ["-o", self.data, *options]
        command += [sys.executable, switch, self.script(WORK)]
        result = support.run(command, encoding=None, check=True)
        if "-" in options:
            self.data.write_bytes(result.stdout)
        text = result.stderr if "-" in options else result.stdout
        self.pid = int(next(filter(bytes.isdigit, text.splitlines())))
        self.addCleanup(support.remove_names, self.pid)

    def report(self, *arguments, **options):
        self.result = self.perfprof(
            "report", "-o", self.output, *arguments, **options
        )
        return self.stacks()

    def assert_whole(self, stacks):
        self.assert_sampled(stacks, "<module>", "handle", "burn")
        in_zlib = stacks.mentioning("libz.")
        self.assert_share(in_zlib.through("<module>", "squeeze"), in_zlib, 0.9)


class KindsTest(RecordingCase):
    def test_frame_pointers_agree_with_perf_script(self):
        self.perf_record("-g")
        stacks = self.report()
        plain = support.run(["perf", "script", "-i", self.data]).stdout
        samples = plain.strip().split("\n\n")
        self.assertEqual(stacks.total(), len(samples))
        self.assertEqual(
            stacks.through("handle").total(),
            sum("py::handle:" in sample for sample in samples),
        )
        self.assert_sampled(stacks, "<module>", "handle", "burn")
        self.assertTrue(os.path.exists(f"/tmp/perf-{self.pid}.map"))

    def test_dwarf_with_a_map(self):
        for perf in ("perf", tool(NEWER_PERF)):
            with self.subTest(perf):
                self.perf_record(*DWARF, perf=perf)
                self.assert_whole(self.report(self.data))

    def test_jitdump_before_and_after_inject(self):
        self.perf_record(*DWARF, "-k", "1", switch="-Xperf_jit")
        self.assert_whole(self.report())
        self.addCleanup(self.remove_injected)
        injected = self.folder / "injected.data"
        support.run(
            ["perf", "inject", "--jit", "-i", self.data, "-o", injected],
            env=support.environment(HOME=str(self.folder)),
            check=True,
        )
        self.assert_whole(self.report(injected))

    def remove_injected(self):
        for name in os.listdir("/tmp"):
            if name.startswith(f"jitted-{self.pid}-"):
                os.unlink(f"/tmp/{name}")

    def test_compressed(self):
        self.perf_record(*DWARF, "-z")
        self.assert_whole(self.report())

    def test_a_directory_from_threads(self):
        self.perf_record(*DWARF, "--threads")
        self.assert_whole(self.report())

    def test_a_pipe(self):
        self.perf_record(*DWARF, "-o", "-")
        prefix = ["sh", "-c", 'cat perf.data | "$@"', "-"]
        self.assert_whole(self.report("-", prefix=prefix))

    def test_other_events_are_not_mixed_in(self):
        self.perf_record(*DWARF, "-R", "-e", "page-faults/period=20/")
        stacks = self.report()
        self.assert_whole(stacks)
        counts = support.run(["perf", "script", "-Fevent", "-i", self.data])
        self.assertEqual(stacks.total(), counts.stdout.count("cpu-clock"))
        faults = counts.stdout.count("page-faults")
        self.assertIn(
            f"{faults:,} samples of other events", self.result.stdout
        )

    def test_a_map_that_moved_with_the_recording(self):
        self.perf_record(*DWARF)
        name = f"perf-{self.pid}.map"
        with open(f"/tmp/{name}", "rb") as file:
            content = file.read()
        support.remove_names(self.pid)
        stacks = self.report()
        self.assert_sampled(stacks, "[unnamed Python frames]", "builtin_sum")
        self.assertIn("perf-PID.map is gone", self.result.stdout)
        (self.folder / name).write_bytes(content)
        self.assert_whole(self.report())

    def test_loading_leaves_the_caller_s_limits_alone(self):
        self.perf_record("-g")
        code = (
            "import perfprof, resource as r; "
            "r.setrlimit(r.RLIMIT_NOFILE, (99, 999)); "
            "perfprof.load('perf.data'); print(r.getrlimit(r.RLIMIT_NOFILE))"
        )
        result = support.run([sys.executable, "-c", code], cwd=self.folder)
        self.assertEqual(result.stdout, "(99, 999)\n")

    def test_a_binary_that_changed_since_gives_no_wrong_name(self):
        library = self.library()
        self.script(
            "import ctypes; say(os.getpid()); "
            "burn(0.2, ctypes.CDLL('./libspin.so').spin)"
        )
        command = [
            "perf",
            "record",
            "-Nq",
            *clock_event(),
            *DWARF,
            "-F999",
            "--output=perf.data",
        ]
        pid = support.run(
            [*command, sys.executable, "-Xperf", "work.py"], cwd=self.folder
        ).stdout
        self.addCleanup(support.remove_names, int(pid))
        other = self.library(
            source=support.SPIN_IN_C.replace("churn", "wrong").replace(
                "++;", "--;"
            ),
            name="new.so",
        )
        other.replace(library)
        stacks = self.report()
        self.assertFalse(stacks.through("wrong"))
        self.assert_sampled(stacks, "<module>", "burn", "[libspin.so]")
        self.assertIn("libspin.so was deleted or replaced", self.result.stdout)


class SyntheticTest(RecordingCase):
    """Files of kinds that this machine's perf would not write."""

    def load(self, recording):
        recording.save(self.data)
        return Stacks.parse(
            perfprof.render(perfprof.load(self.data), ".folded", "python")
        )

    def test_names_as_version_0_1_wrote_them(self):
        for backend in "map", "jitdump":
            with self.subTest(backend):
                recording = Recording(backend=backend)
                recording.sample(["<module>", "Order.total"], count=3)
                stacks = self.load(recording).through(
                    "<module>", "Order.total"
                )
                self.assertEqual(
                    [s[-1] for s in stacks.elements()],
                    ["Order.total (/app.py)"] * 3,
                )

    def test_one_very_large_round_is_put_in_order(self):
        recording = Recording()
        # One CPU's buffer comes first, though the mapping was made on another.
        mapping = recording.records.pop()
        recording.sample(["work"], count=400_000, padding=300)
        recording.records.append(mapping)
        self.assertEqual(self.load(recording).through("work").total(), 400_000)

    def test_the_idle_task(self):
        recording = Recording()
        recording.sample([], pid=0, count=5)
        self.assertEqual(self.load(recording), {("[idle CPU]",): 5})

    def test_deferred_call_chains_are_refused_with_the_cause(self):
        Recording(flags=1 << 38).save(self.data)
        self.assert_refused(["report"], "deferred .*fp,defer")

    def test_memory_does_not_follow_the_number_of_samples(self):
        peaks = []
        for rounds in 60, 600:
            recording, chance = Recording(), random.Random(0)
            for _ in range(rounds):
                for _ in range(500):
                    recording.sample(["main", f"f{chance.randrange(200)}"])
                recording.end_round()
            recording.save(self.data)
            tracemalloc.start()
            try:
                self.assertEqual(
                    perfprof.load(self.data).samples, 500 * rounds
                )
                peaks.append(tracemalloc.get_traced_memory()[1])
            finally:
                tracemalloc.stop()
        self.assertLess(peaks[1], 1.5 * peaks[0])


class BadInputTest(RecordingCase):
    def refused(self, content, message):
        self.data.write_bytes(content)
        self.assert_refused(["report"], f"perf.data: .*{message}")

    def test_missing_empty_and_foreign_files(self):
        self.assert_refused(["report"], "perf.data: No such file")
        self.refused(b"", "empty")
        self.refused(b"\x7fELF" + bytes(99), "not a perf recording")
        self.refused(b"Dear reader,\n", "line 1 is not a stack and a count")
        self.refused(MAGIC[::-1] + bytes(200), "other byte order")
        self.refused(PIPE_HEADER, "no events")

    def test_truncated_and_damaged_files(self):
        self.perf_record("-g")
        whole = self.data.read_bytes()
        for size in (5, 60, len(whole) // 2, len(whole) - 200):
            with self.subTest(size):
                self.refused(whole[:size], "truncated")
        middle = len(whole) // 2
        self.refused(
            whole[:middle] + bytes(4000) + whole[middle + 4000 :], "damaged"
        )
        machine = os.uname().machine.encode()
        other = b"sparc".ljust(len(machine), b"\0")
        self.refused(whole.replace(machine + b"\0", other + b"\0"), "on sparc")

    def test_random_damage_gives_a_profile_or_an_error(self):
        self.perf_record("-g")
        whole = self.data.read_bytes()
        dice = random.Random(0)
        refusals = 0
        for _ in range(12):
            damaged = bytearray(whole)
            for _ in range(8):
                damaged[dice.randrange(8, 3000)] = dice.randrange(256)
            self.data.write_bytes(damaged)
            try:
                perfprof.render(perfprof.load(self.data), ".folded")
            except perfprof.Error:
                refusals += 1
        self.assertGreater(refusals, 0)

    def test_a_recording_whose_perf_was_killed(self):
        command = ["perf", "record", "-Ng", *clock_event(), "-o", self.data]
        perf = self.start([*command, "sh", "-c", "echo; read _"])
        perf.stdout.readline()
        perf.send_signal(signal.SIGKILL)
        perf.wait()
        self.assert_refused(["report"], "unfinished: .* killed")

    def test_a_recording_without_stacks(self):
        self.perf_record()
        self.assert_refused(["report"], "no call stacks: .*--call-graph")
