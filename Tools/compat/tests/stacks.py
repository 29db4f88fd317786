"""Compare perf's stacks with those that programs/checkpoint.py reports."""

import json

from Tools.compat import sampling
from Tools.compat.subject import PROGRAMS, SubjectTest

FEWEST_SAMPLES = 10


class StackTest(SubjectTest):
    def record(self, command, **options):
        output, self.samples = sampling.record(
            command, self.folder, self.environment, **options
        )
        self.stacks = dict(map(json.loads, output.splitlines()))

    def record_program(self, name, *arguments, backend="perf", dwarf=False):
        options = ["-X", backend] if backend else []
        command = [self.python, *options, PROGRAMS / name, *arguments]
        self.record(command, dwarf=dwarf, jitdump=backend == "perf_jit")

    def samples_at(self, label):
        innermost = self.stacks[label][:1]
        return [s for s in self.samples if s.python[:1] == innermost]

    def assert_stack(self, label, frames=None):
        """Check every sample at a checkpoint, whole or `frames` deep."""
        samples = self.samples_at(label)
        self.assertGreaterEqual(len(samples), FEWEST_SAMPLES, label)
        self.maxDiff = None
        for sample in samples:
            self.assertEqual(
                sample.python[:frames], self.stacks[label][:frames]
            )

    def assert_greenlet_stack(self, label):
        """Check a greenlet other than the main one.

        The walk must end with it, short of what other greenlets left behind.
        """
        self.assert_stack(label)
        for sample in self.samples_at(label):
            self.assertEqual(sample.symbols[-1], "_PyPerf_Trampoline")
