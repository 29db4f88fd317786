"""From measurements to figures, verdicts, tables and the plot."""

import math
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from Tools.bench import catalog, goals, plot, report
from Tools.bench.catalog import Kind
from Tools.bench.errors import BenchError
from Tools.bench.results import Result, Run, geomean
from Tools.bench.sides import Side


def run_of(*names, **costs):
    """A run of one round, in which the sides not named cost 1."""
    round = {side: costs.get(side, 1.0) for side in Side}
    round = {side: cost for side, cost in round.items() if cost is not None}
    results = [Result(b.name, b.kind, [round]) for b in catalog.select(names)]
    return Run({"upstream": "3.15"}, results)


def verdict(run, title):
    return {row.title: row.met for row in goals.rows(run)}[title]


class StatisticsTest(unittest.TestCase):
    def result(self, *pairs):
        rounds = [{Side.PERF: on, Side.OFF: off} for on, off in pairs]
        return Result("game", Kind.REALISTIC, rounds)

    def test_a_slow_round_cancels_out(self):
        result = self.result((1.1, 1), (5.5, 5))
        self.assertAlmostEqual(result.ratio(Side.PERF, Side.OFF), 1.1)

    def test_outliers_are_dropped(self):
        result = self.result((9, 1), (2, 1), (3, 1), (4, 1), (0, 1))
        self.assertAlmostEqual(result.added(Side.PERF, Side.OFF), 2)

    def test_geomean(self):
        results = [self.result((2, 1)), self.result((8, 1))]
        self.assertAlmostEqual(geomean(results, Side.PERF, Side.OFF), 4)
        self.assertTrue(math.isnan(geomean(results, Side.BASE, Side.OFF)))


class VerdictTest(unittest.TestCase):
    def test_both_backends_must_meet_a_target(self):
        title = "on/off, geomean"
        self.assertIs(verdict(run_of(perf=1.01), title), True)
        self.assertIs(verdict(run_of(perf=1.02), title), False)
        self.assertIs(verdict(run_of(perf_jit=1.02), title), False)

    def test_the_faster_stock_interpreter_counts(self):
        title = "on/stock, geomean"
        for costs, met in ((1.1, 1.01), True), ((1.1, 0.99), False):
            for conda, debian in costs, costs[::-1]:
                run = run_of(stock_conda=conda, stock_debian=debian)
                self.assertIs(verdict(run, title), met)

    def test_the_worst_workload_is_a_realistic_one(self):
        run = run_of()
        title = "on/off, worst realistic"
        for kind, met in (Kind.MICRO, True), (Kind.REALISTIC, False):
            result = run.of_kind(kind)[3]
            result.rounds = [result.rounds[0] | {Side.PERF: 1.06}]
            self.assertIs(verdict(run, title), met)

    def test_half_of_what_upstream_adds(self):
        for ours, met in (1.19, True), (1.21, False):
            run = run_of("map", perf=ours, upstream_off=3, upstream_perf=3.4)
            self.assertIs(verdict(run, "entry from C: map"), met)

    def test_throughput_falls_as_cost_rises(self):
        for cost, met in (1.02, True), (1.04, False):
            run = run_of("http", perf=cost)
            self.assertIs(verdict(run, "HTTP throughput under perf"), met)

    def test_no_verdict_without_the_evidence(self):
        for run, title in [
            (run_of("game"), "on/off, geomean"),
            (run_of(stock_conda=None, stock_debian=None), "on/stock, worst"),
            (run_of(upstream_perf=None), "naming a new function"),
        ]:
            with self.subTest(title):
                self.assertIsNone(verdict(run, title))

    def test_every_path_has_a_target(self):
        for result in run_of().results:
            if result.kind not in catalog.GENERAL:
                row = next(goals.path_rows(result))
                self.assertIsNotNone(row.met, result.name)


class OutputTest(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.file = Path(folder, "run.json")

    def test_upstream_failing_is_shown(self):
        text = report.render(run_of("recursion", perf=1.2, upstream_perf=None))
        self.assertRegex(text, r"deep +1.200 +1.000 +fails .* MISSED")

    def test_json_keeps_everything(self):
        run = run_of(perf=1.25, base=None)
        run.save(self.file)
        self.assertEqual(Run.load(self.file), run)

    def test_other_json_is_refused(self):
        for text in "", "[]", '{"results": [{"name": "x"}]}':
            self.file.write_text(text)
            with self.assertRaisesRegex(BenchError, "not written by --json"):
                Run.load(self.file)

    def test_bars_are_to_scale(self):
        run = run_of("game", perf=1.1, perf_jit=0.95, upstream_perf=1.4)
        svg = ElementTree.fromstring(plot.render(run))
        widths = {
            box.get("fill"): float(box.get("width"))
            for box in svg.findall("{*}rect")
        }
        perf, jit, upstream = (widths[colour] for _, colour, _ in plot.SERIES)
        self.assertAlmostEqual(upstream / perf, 4, places=1)
        self.assertAlmostEqual(perf / jit, 2, places=1)
