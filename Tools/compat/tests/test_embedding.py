"""A program compiled against stock headers, linked with our library."""

from Tools.build.host import run
from Tools.compat.subject import PROGRAMS

from .stacks import StackTest

CODE = """\
import host
from checkpoint import below, checkpoint
below(2, lambda: host.call(lambda: checkpoint({!r})))
"""


class EmbeddingTest(StackTest):
    def test_two_lives_of_the_interpreter(self):
        ours, embedder = self.subject.ours, self.folder / "embedder"
        options = ["-fno-omit-frame-pointer", "-I", self.subject.stock_headers]
        options += [PROGRAMS / "embedder.c", *ours.link_options()]
        compiler = ours.config["CC"].split()
        # Some options name files relative to the build folder.
        run([*compiler, *options, "-o", embedder], cwd=ours.binary.parent)

        self.environment["PYTHONPERFSUPPORT"] = "1"
        labels = "first_life", "second_life"
        self.record(
            [embedder, self.python.resolve(), *map(CODE.format, labels)]
        )
        for label in labels:
            self.assert_stack(label)
            symbols = [s.symbols for s in self.samples_at(label)]
            self.assertTrue(
                all({"host_call", "main"} <= set(s) for s in symbols)
            )
