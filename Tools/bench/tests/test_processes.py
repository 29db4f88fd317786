"""Choosing benchmarks, and starting and cleaning up after their processes."""

import importlib
import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from Tools.bench import catalog, race
from Tools.bench.catalog import Benchmark, Kind
from Tools.bench.errors import BenchError
from Tools.bench.sides import Round, Side, running


class CatalogTest(unittest.TestCase):
    def test_selection_by_name_and_kind(self):
        names = [b.name for b in catalog.select(["entry", "game"])]
        self.assertEqual(names, ["game", "sort_key", "map", "resume"])

    def test_unknown_name(self):
        with self.assertRaisesRegex(BenchError, "called gmae; choose.* game"):
            catalog.select(["gmae"])

    def test_steps_repeat_their_result(self):
        # A step that drifts would favour the side that runs fewer of them.
        for name in "game", "raytrace", "simulation", "spreadsheet":
            workloads = importlib.import_module(
                f"Tools.bench.workloads.{name}"
            )
            step = getattr(workloads, name)()
            self.assertEqual(step(), step(), name)


class ProcessTest(unittest.TestCase):
    def round(self, side):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        cpu = min(os.sched_getaffinity(0))
        return Round({side: Path(sys.executable)}, cpu, 0, 1, folder)

    def test_a_worker_is_pinned_and_its_files_are_removed(self):
        round = self.round(Side.OFF)
        worker = "Tools.bench.worker", "calls:methods", "time"
        with (
            mock.patch.dict(os.environ, PYTHONPERFSUPPORT="1"),
            running(round, *worker) as [process],
        ):
            process.wait_until_ready()
            pid = process.child.pid
            self.assertEqual(os.sched_getaffinity(pid), {round.cpu})
            files = Path(f"/tmp/perf-{pid}.map"), Path(f"/tmp/jit-{pid}.dump")
            for file in files:
                file.touch()
        self.assertEqual([file for file in files if file.exists()], [])

    def test_a_side_in_the_wrong_state_is_refused(self):
        round = self.round(Side.PERF)
        (round.directory / "inactive.py").write_text("print('off')")
        with (
            running(round, "inactive") as [process],
            self.assertRaisesRegex(BenchError, "perf runs with profiling off"),
        ):
            process.wait_until_ready()

    def test_only_upstream_may_fail_and_only_at_depth(self):
        deep = Benchmark("deep", Kind.DEPTH, "calls:missing")
        shallow = Benchmark("shallow", Kind.MICRO, "calls:missing")
        upstream = self.round(Side.UPSTREAM_PERF)
        self.assertEqual(race.measure(deep, upstream), {})
        for case in (shallow, upstream), (deep, self.round(Side.PERF)):
            with self.assertRaisesRegex(BenchError, "no attribute 'missing'"):
                race.measure(*case)
