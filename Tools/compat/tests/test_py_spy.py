"""py-spy, which reads our structs from outside and unwinds the C stack."""

import json

from Tools.build.host import run
from Tools.compat import sampling
from Tools.compat.subject import PROGRAMS, SubjectTest


class NativeDumpTest(SubjectTest):
    def check(self, options, *arguments):
        program = PROGRAMS / "wait_for_spy.py"
        command = [self.python, *options, program, *arguments]
        with sampling.started(command, self.folder, self.environment) as child:
            expected = json.loads(child.stdout.readline())
            spy = [self.subject.stock / "bin/py-spy", "dump", "--native"]
            [thread] = json.loads(run([*spy, "--json", f"--pid={child.pid}"]))
        python = [f for f in thread["frames"] if f["filename"].endswith(".py")]
        self.assertEqual(
            [(frame["name"], frame["filename"]) for frame in python],
            # py-spy shows plain names, not qualified ones.
            [
                (name.rpartition(".")[2], file)
                for name, file in (
                    entry[4:].split(":", 1) for entry in expected
                )
            ],
        )
        self.assertGreater(len(thread["frames"]), len(python))

    def test_off(self):
        self.check([], "3")

    def test_on(self):
        self.check(["-X", "perf"], "3")

    def test_with_lines(self):
        self.check(["-X", "perf_lines"], "3")

    def test_after_the_block_has_grown(self):
        self.check(["-X", "perf"], "200")

    def test_activated_in_mid_run(self):
        self.check([], "3", "activate")

    def test_deactivated_in_mid_run(self):
        self.check(["-X", "perf"], "3", "deactivate")
