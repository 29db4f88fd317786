"""The parts that need no process."""

import ast
import codecs
import gzip
import os
import random
import sys
import unittest
from pathlib import Path

import perfprof
from perfprof.capture.rate import Load, Rate
from perfprof.host.procfs import Mapping
from perfprof.model import comparison, timeline
from perfprof.model.accounts import Account, reconcile
from perfprof.model.builder import Builder
from perfprof.model.frames import Frame, FrameTable, Kind
from perfprof.model.labels import import_path
from perfprof.model.profile import Profile, Sample, State, Thread
from perfprof.target.binaries import MappedFile
from perfprof.target.files import OWN_ROOT
from perfprof.target.runtime import decode_lines

from .support import Case

MS = 1_000_000
TEXTS = [
    "",
    "a;b",
    "<lambda>",
    "名\u3000前",
    "x\ny",
    "\udc80",
    "f (g:1)",
    "/a/b.py",
]


def random_profile(chance):
    frames = [
        Frame(
            chance.choice(list(Kind)),
            *chance.choices(TEXTS, k=2),
            *chance.choices([0, 1, 70_000], k=2),
        )
        for _ in range(chance.randrange(1, 300))
    ]
    paths = {
        tuple(chance.choices(range(len(frames)), k=chance.randrange(1, 40)))
        for _ in range(20)
    }
    threads = {
        Thread(
            chance.randrange(9), chance.randrange(2**22), chance.choice(TEXTS)
        )
        for _ in range(3)
    }
    entries = [
        Sample(
            *(n % len(paths), n % len(threads), chance.choice(list(State))),
            *sorted(chance.choices([0, 5, 10**15], k=2)),
            *(chance.randrange(1, 10**12), chance.randrange(-1, len(frames))),
        )
        for n in range(60)
    ]
    return Profile(
        chance.choice(TEXTS), frames, list(paths), list(threads), entries,
        chance.randrange(1, 10**9), chance.random() < 0.5,
        chance.choice(["cpu", "wall"]),
        *chance.choices([0, 10**18], k=3),
        chance.choices(TEXTS, k=2), {"/a/b.py": "00"},
    )  # fmt: skip


class SavedFormTest(Case):
    def load(self, content, name="saved"):
        (self.folder / name).write_bytes(content)
        return perfprof.load(self.folder / name)

    def test_saving_and_loading_loses_nothing(self):
        for seed in range(60):
            profile = random_profile(random.Random(seed))
            self.assertEqual(
                self.load(perfprof.render(profile, ".pb.gz")), profile, seed
            )

    def test_damage_gives_a_profile_or_a_clear_refusal(self):
        chance = random.Random(0)
        whole = perfprof.render(random_profile(chance), ".pb.gz")
        with self.assertRaisesRegex(perfprof.Error, "damaged or truncated"):
            self.load(whole[:-20])
        refusals = 0
        for _ in range(150):
            data = bytearray(gzip.decompress(whole))
            data[chance.randrange(len(data))] = chance.randrange(256)
            try:
                perfprof.summary(self.load(gzip.compress(data, 1)))
            except perfprof.Error:
                refusals += 1
        self.assertGreater(refusals, 20)

    def test_an_oversized_file_is_refused(self):
        with self.assertRaisesRegex(perfprof.Error, "limit of 256 MiB"):
            self.load(gzip.compress(bytes(1 << 20)) * 5000)

    def test_folded_stacks_read_the_same_however_they_were_saved(self):
        # As version 0.1 wrote them.
        text = (
            "<module> (/srv/é app.py);a\\x3bb (/srv/é app.py);"
            "[libz.so.1];read_[k] 7\n"
            "[callers lost in x.so];deflate (libz.so.1);builtin_sum 2\n"
        )
        for content in (
            text.encode(),
            text.replace("\n", "\r\n").encode(),
            text.replace("\n", "\r").encode(),
            codecs.BOM_UTF8 + text.encode(),
            ("\n" + text.replace("\n", "  \n\n")).encode(),
            text.rstrip().replace(" 7", "\t7").encode(),
            text.encode("utf-16"),
        ):
            with self.subTest(content):
                profile = self.load(content)
                self.assertEqual(perfprof.render(profile, ".folded"), text)
                self.assertIn(
                    Frame(Kind.PYTHON, "a;b", "/srv/é app.py"), profile.frames
                )


class PureTest(unittest.TestCase):
    def test_time_coarsens_and_weights_stay(self):
        line = timeline.Timeline(step=1)
        for time in range(200_000):
            line.add(time % 50, time, time, 3)
        self.assertLess(len(line), 2 * timeline.SPARE_CELLS)
        self.assertEqual(sum(weight for *_, weight in line), 600_000)
        late = sum(weight for _, start, _, weight in line if start >= 150_000)
        self.assertAlmostEqual(late, 150_000, delta=3 * line.step)

    def test_samples_cover_a_thread_s_tail_but_not_long_absences(self):
        def covered(running, sampled):
            account = Account(
                Thread(1, 1, ""),
                running * MS,
                sampled=sampled * MS,
                squares=sampled * MS * 2 * MS,
                period=2 * MS,
            )
            return account.covered() / MS

        self.assertEqual(
            [covered(5, 4), covered(4, 8), covered(1, 0)], [5, 4, 0]
        )
        self.assertLess(covered(2000, 1000), 1100)

    def test_a_rare_wait_does_not_take_the_time_of_fleeting_ones(self):
        def weights(*lengths):
            table = FrameTable()
            builder = Builder(table, 2 * MS)
            builder.add_thread(Thread(1, 1, ""))
            builder.accounts[0].blocked = 1000 * MS
            builder.accounts[0].turns = 50_000
            for length in lengths:
                path = (table.number(Frame(Kind.WAIT, str(length))),)
                sight = path, State.WAITING, -1
                builder.add_wait(sight, 0, (0, length), 10 * MS)
            profile = builder.finish("", 1000 * MS, "wall", True)
            return [entry.weight / MS for entry in profile.entries]

        self.assertEqual(sorted(weights(5 * MS, 20_000)), [10, 990])
        self.assertEqual(sorted(weights(5 * MS)), [10, 990])

    def test_the_time_of_context_switches_goes_by_their_number(self):
        threads = [
            Account(Thread(pid, tid, ""), 400 * MS, turns=turns)
            for pid, tid, turns in [(1, 1, 30), (1, 2, 10), (3, 3, 10)]
        ]
        reconcile(threads, {1: 1000 * MS, 3: 401 * MS})
        self.assertEqual([t.switching / MS for t in threads], [150, 50, 0])

    def test_a_mapping_without_a_file_is_not_taken_for_the_program(self):
        mapping = Mapping(0xFFFFFFFFFF600000, 2**64 - 1, 0, "[vsyscall]")
        file = MappedFile(mapping, OWN_ROOT, is_live=True)
        self.assertIsNone(file.binary(os.getpid()))

    def test_the_rate_follows_short_threads_and_comes_back(self):
        rate = Rate(2 * MS)
        rate.update([MS, 900 * MS], 10_000 * MS)
        self.assertEqual(rate.period, 2 * MS)
        rate.update([MS] * 9, 10_010 * MS)
        self.assertLess(rate.period, MS / 4)
        rate.begin_window([], 1, 20_000 * MS)
        rate.update([], 20_000 * MS)
        self.assertEqual(rate.period, 2 * MS)

    def test_the_rate_falls_while_a_few_threads_switch_often(self):
        rate = Rate(2 * MS)
        for second, (switches, threads, period) in enumerate(
            [(100, 2, 2), (9999, 500, 2), (9999, 2, 20), (100, 2, 2)], 1
        ):
            load = Load(1, 1, 200 * MS, switches, 200 * MS)
            rate.begin_window([load], threads, second * 2000 * MS)
            rate.update([], second * 2000 * MS)
            self.assertEqual(rate.period, period * MS)

    def test_line_tables_decode_as_the_interpreter_s_do(self):
        codes = [compile(Path(ast.__file__).read_bytes(), "", "exec")]
        for code in codes:
            codes += (c for c in code.co_consts if isinstance(c, type(code)))
            starts, lines = decode_lines(
                code.co_linetable, code.co_firstlineno
            )
            for start, end, line in code.co_lines():
                found = [
                    n
                    for s, n in zip(starts, lines, strict=True)
                    if 2 * s <= start
                ]
                self.assertTrue(
                    not line or start == end or found[-1] == line, code
                )

    def test_paths_are_shortened_as_import_names_them(self):
        self.assertEqual(
            import_path("/v/lib/python3.13/site-packages/a/b.py"), "a/b.py"
        )
        self.assertEqual(
            import_path(unittest.case.__file__), "unittest/case.py"
        )
        self.assertEqual(import_path("/srv/nothing/app.py"), "app.py")
        self.assertEqual(import_path("<string>"), "<string>")

    def test_namesakes_are_matched_by_folder_and_by_order(self):
        def profile(root, shift):
            frames = [
                Frame(
                    Kind.PYTHON,
                    "<lambda>",
                    f"{root}/{package}/util.py",
                    line + shift,
                )
                for package in "ab"
                for line in (10, 20)
            ]
            return Profile("", frames, [], [], [], 1)

        before, after = profile("/v1", 0), profile("/srv/v2", 11)
        expected = dict(zip(before.frames, after.frames, strict=True))
        self.assertEqual(comparison.counterparts(before, after), expected)

    def test_imports_go_one_way(self):
        layers = [
            "model",
            "host",
            "target",
            "perfdata",
            "capture",
            "export",
            "",
            "cli",
        ]
        package = Path(sys.modules["perfprof"].__file__).parent
        for path in package.glob("*/*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom) and node.level == 2:
                    layer = node.module.partition(".")[0]
                    rank = layers.index(layer if layer in layers else "")
                    self.assertLess(rank, layers.index(path.parent.name), path)
