"""Our binary interface is the unpatched base's."""

from Tools.build.host import BuildError, run
from Tools.compat import abi
from Tools.compat.subject import SubjectTest

PERF_API = {
    "PyUnstable_CopyPerfMapFile",
    "PyUnstable_PerfMapState_Fini",
    "PyUnstable_PerfMapState_Init",
    "PyUnstable_PerfTrampoline_CompileCode",
    "PyUnstable_PerfTrampoline_SetPersistAfterFork",
    "PyUnstable_WritePerfMapEntry",
}
# What embedders, greenlet, Cython and py-spy rely on.
ESSENTIAL_TYPES = {
    "PyCodeObject",
    "PyConfig",
    "PyFrameObject",
    "PyFunctionObject",
    "PyGenObject",
    "PyInterpreterState",
    "PyThreadState",
    "_PyInterpreterFrame",
    "_PyRuntimeState",
}
# Clang does not describe these types, and lld does not export these symbols.
LEFT_OUT_BY_LLVM = {
    "InstructionFormat",
    "_PyObjectStack",
    "__bss_start",
    "_edata",
    "_end",
}


class InterfaceTest(SubjectTest):
    maxDiff = None

    def both(self, read):
        return read(self.subject.base.binary), read(self.subject.ours.binary)

    def test_sizes_and_offsets(self):
        base, ours = self.both(abi.layouts)
        self.assertEqual(abi.changes(base, ours), [])
        for name in ESSENTIAL_TYPES:
            self.assertGreater(len(base[name]), 5, name)
        # DWARF omits unused types, as those of upstream's perf code now are.
        unchecked = base.keys() - ours.keys() - LEFT_OUT_BY_LLVM
        self.assertEqual(
            {n for n in unchecked if "perf" not in n.lower()}, set()
        )

    def test_no_export_is_lost_or_resized(self):
        base, ours = self.both(abi.exports)
        self.assertRegex(base["_PyRuntime"], r"\d+ bytes")
        changed = dict(base.items() - ours.items())
        self.assertEqual(changed.keys() - LEFT_OUT_BY_LLVM, set())

    def test_only_perf_exports_are_added(self):
        base, ours = self.both(abi.exports)
        self.assertEqual(PERF_API - ours.keys(), set())
        added = ours.keys() - base.keys() - PERF_API
        # Stock 3.13 has the second kind, and every base shares our files.
        private = ("_PyPerf", "_Py_trampoline_func_")
        self.assertEqual(
            {n for n in added if not n.startswith(private)}, set()
        )

    def test_names_and_tags(self):
        self.assertEqual(
            self.subject.ours.identity, self.subject.base.identity
        )


class ComparisonTest(SubjectTest):
    """The comparison itself, on small libraries that are known to differ."""

    BASE = "char a; long b; struct { int c : 4, d : 4; } e;"

    def library(self, members, debug="-g"):
        header = self.folder / "Include" / "thing.h"
        header.parent.mkdir(exist_ok=True)
        header.write_text(f"typedef struct {{ {members} }} Thing;")
        source, library = self.folder / "thing.c", self.folder / "thing.so"
        # gdb knows a type's header only in a file that has code.
        source.write_text(
            '#include "Include/thing.h"\nThing thing; void f() {}'
        )
        run(["gcc", debug, "-shared", source, "-o", library])
        return library

    def changes(self, old, new):
        base = abi.layouts(self.library(self.BASE))
        ours = abi.layouts(self.library(self.BASE.replace(old, new)))
        return abi.changes(base, ours)

    def test_a_member_in_padding_passes(self):
        self.assertEqual(self.changes("a;", "a; int new;"), [])

    def test_growth_is_found(self):
        self.assertEqual(
            self.changes("e;", "e; long new;"),
            ["Thing: (size) was 24 bytes, is 32 bytes"],
        )
        self.assertEqual(
            abi.exports(self.folder / "thing.so")["thing"], "32 bytes"
        )

    def test_a_change_in_a_nested_bit_field_is_found(self):
        self.assertEqual(
            self.changes("c : 4, ", ""),
            [
                "Thing: e.c was 4 bits at bit 128, is gone",
                "Thing: e.d was 4 bits at bit 132, is 4 bits at bit 128",
            ],
        )

    def test_a_binary_without_dwarf_is_refused(self):
        with self.assertRaisesRegex(BuildError, "describes no types"):
            abi.layouts(self.library(self.BASE, debug="-g0"))
