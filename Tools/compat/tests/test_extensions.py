"""numpy and Cython modules.

conda-forge builds without frame pointers, so a frame-pointer walk may end at
its code. perf's DWARF mode gets through.
"""

from Tools.build.host import run
from Tools.compat.subject import PROGRAMS

from .stacks import FEWEST_SAMPLES, StackTest

# From a checkpoint to its callback: loop, burn, checkpoint and the callback.
CALLBACK_FRAMES = 4


class NumpyTest(StackTest):
    def test_frame_pointers(self):
        self.record_program("use_numpy.py")
        self.assert_stack("after")
        self.assert_stack("ufunc", CALLBACK_FRAMES)
        self.assert_stack("callback", CALLBACK_FRAMES + 1)

    def test_dwarf(self):
        self.record_program("use_numpy.py", backend="perf_jit", dwarf=True)
        for label in "callback", "inside", "ufunc", "after":
            self.assert_stack(label)
        files = [sample.leaf_file for sample in self.samples_at("inside")]
        in_numpy = [file for file in files if "_multiarray_umath" in file]
        self.assertGreaterEqual(len(in_numpy), FEWEST_SAMPLES)


class CythonTest(StackTest):
    def test_stock_binary_with_frame_pointers(self):
        self.record_program("use_cytoolz.py")
        self.assert_stack("callback", CALLBACK_FRAMES)
        self.assert_stack("after")

    def test_stock_binary_with_dwarf(self):
        self.record_program("use_cytoolz.py", backend="perf_jit", dwarf=True)
        self.assert_stack("callback")
        self.assert_stack("after")

    def test_module_built_against_stock_headers(self):
        source, module = self.folder / "relay.c", self.folder / "relay.so"
        cython = self.subject.stock / "bin/cython"
        run([cython, PROGRAMS / "relay.pyx", "-o", source])
        options = ["-shared", "-fPIC", "-fno-omit-frame-pointer"]
        options += ["-I", self.subject.stock_headers]
        run(["gcc", *options, source, "-o", module])
        self.record_program("use_relay.py")
        for label in "callback", "generator", "handler":
            self.assert_stack(label)
