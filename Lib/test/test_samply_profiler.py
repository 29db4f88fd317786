"""What samply sees."""

import functools
import json
import subprocess
import tempfile

from test.perf_support.case import for_both_backends, tool
from test.perf_support.sampling import SamplingCase


@functools.cache
def samply_can_record():
    """It refuses where perf_event_paranoid is above 1."""
    with tempfile.TemporaryDirectory() as folder:
        command = [tool("samply"), "record", "--save-only", "true"]
        try:
            return not subprocess.call(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=30,
            )
        except subprocess.TimeoutExpired:
            return False


def stacks_in(profile):
    """Each sample's function names, outermost first."""
    for thread in profile["threads"]:
        table = thread["stackTable"]
        for stack in thread["samples"]["stack"]:
            names = []
            while stack is not None:
                function = thread["frameTable"]["func"][table["frame"][stack]]
                name = thread["funcTable"]["name"][function]
                names.append(thread["stringArray"][name])
                stack = table["prefix"][stack]
            yield names[::-1]


class SamplyCase(SamplingCase):
    # `samply import` unwinds these recordings as it does its own.
    call_graph = "dwarf,32000"
    frequency = 199

    def stacks(self, source, **keywords):
        program = self.python(source, **keywords)
        save = ["--save-only", "--output=profile.json"]
        if samply_can_record():
            self.execute([tool("samply"), "record", *save, *program])
        else:
            self.execute(self.recorder("--", *program))
            self.execute([tool("samply"), "import", *save, "perf.data"])
        with open(f"{self.folder}/profile.json") as file:
            stacks = list(stacks_in(json.load(file)))
        self.assertGreater(len(stacks), 20)
        return stacks

    def python_stacks(self, source, **keywords):
        stacks = self.stacks(source, **keywords)
        # samply adds a copy of each Python frame without the prefix.
        return [
            [name.partition(":")[0] for name in stack if ".py" in name[-4:]]
            for stack in stacks
        ]


@for_both_backends
class SamplyTest(SamplyCase):
    def test_whole_stack_through_c_and_a_library(self):
        stacks = self.python_stacks("""
            import time, zlib
            def squeeze(data):
                end = time.thread_time() + 0.4
                while time.thread_time() < end:
                    zlib.compress(data)
            def order():
                sorted([os.urandom(50000)], key=squeeze)
            descend(60, order)
        """)
        expected = ["<module>", *60 * ["descend"], "order", "squeeze"]
        inside = [
            [name for name in stack if name != "py"]
            for stack in stacks
            if "squeeze" in stack
        ]
        self.assertGreater(len(inside), 20)
        self.assertGreater(inside.count(expected), 0.9 * len(inside))

    def test_forked_child(self):
        stacks = self.python_stacks("in_child(lambda: spin(0.4))")
        stacks = [[name for name in stack if name != "py"] for stack in stacks]
        expected = ["<module>", "in_child", "<lambda>", "spin"]
        self.assertGreater(stacks.count(expected), 20)

    def test_nothing_is_named_when_off(self):
        stacks = self.python_stacks("spin(0.4)", on=False)
        self.assertEqual([stack for stack in stacks if stack], [])


class SamplyLineTest(SamplyCase):
    features = "-X", "perf_lines"

    def test_a_map_gives_lines(self):
        stacks = self.stacks("def work():\n    pass\n    spin(0.4)\nwork()")
        with open(self.script) as file:
            line = file.read().splitlines().index("    spin(0.4)") + 1
        names = [name for stack in stacks for name in stack]
        self.assertGreater(names.count(f"py::work:{self.script}:{line}"), 20)
