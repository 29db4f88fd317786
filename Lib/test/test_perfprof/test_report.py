"""`report`, on what plain perf records."""

import os
import random
import signal
import sys
import tracemalloc

import perfprof
from perfprof import wire
from perfprof.recorder import clock_event
from test.perf_support.case import NEWER_PERF, tool

from . import support
from .support import Case, Stacks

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
                self.assert_whole(self.report(self.data, "--perf", perf))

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

    def test_memory_does_not_follow_the_number_of_samples(self):
        self.perf_record("-g", "-o", "-")
        data = self.data.read_bytes()
        at, records = len(wire.PIPE_HEADER), []
        while at < len(data):
            kind, _, size = wire.HEADER.unpack_from(data, at)
            records.append((kind, data[at : at + size]))
            at += size
        start = b"".join(
            r for k, r in records if k not in (wire.SAMPLE, wire.EXIT)
        )
        samples = [record for kind, record in records if kind == wire.SAMPLE]
        one_round = b"".join(samples) + wire.record(
            wire.FINISHED_ROUND, 0, b""
        )
        peaks = []
        for count in (25_000, 75_000):
            rounds = count // len(samples)
            self.data.write_bytes(
                wire.PIPE_HEADER + start + one_round * rounds
            )
            tracemalloc.start()
            try:
                profile = perfprof.load(self.data)
                peaks.append(tracemalloc.get_traced_memory()[1])
            finally:
                tracemalloc.stop()
            self.assertEqual(profile.samples, rounds * len(samples))
        self.assertLess(peaks[1], 1.5 * peaks[0])
        stacks = Stacks.parse(perfprof.render(profile, ".folded"))
        self.assert_sampled(stacks, "handle", "burn", least=10_000)


class BadInputTest(RecordingCase):
    def refused(self, content, message):
        self.data.write_bytes(content)
        self.assert_refused(["report"], f"perf.data: .*{message}")

    def test_missing_empty_and_foreign_files(self):
        self.assert_refused(["report"], "perf.data: No such file")
        self.refused(b"", "empty")
        self.refused(b"main;handle 12\n" * 99, "not a perf recording")
        self.refused(wire.MAGIC[::-1] + bytes(200), "other byte order")
        self.refused(wire.PIPE_HEADER, "no events")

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
