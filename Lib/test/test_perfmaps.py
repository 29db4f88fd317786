"""The C API, as another code generator in the process would call it."""

import textwrap

from test.perf_support.case import PerfCase
from test.perf_support.formats import Entry, read_entries

# A CDLL releases the GIL during each call, and a PyDLL keeps it.
API = """
import ctypes
api = ctypes.CDLL(None, use_errno=True)
init = api.PyUnstable_PerfMapState_Init
fini = api.PyUnstable_PerfMapState_Fini
copy = api.PyUnstable_CopyPerfMapFile
write = api.PyUnstable_WritePerfMapEntry
write.argtypes = [ctypes.c_void_p, ctypes.c_uint, ctypes.c_char_p]
persist = api.PyUnstable_PerfTrampoline_SetPersistAfterFork
name_code = ctypes.PyDLL(None, use_errno=True)[
    "PyUnstable_PerfTrampoline_CompileCode"]
name_code.argtypes = [ctypes.py_object]
"""


class PerfMapTest(PerfCase):
    def entries_after(self, source, on=False):
        process = self.run_quietly(API + textwrap.dedent(source), on=on)
        return read_entries("perf", process.pid)

    def test_entries_survive_init_and_fini(self):
        entries = self.entries_after("""
            before = descriptors()
            fini()
            assert write(0xABC0, 26, b"first one") == 0
            for _ in range(100):
                assert init() == init() == 0
                fini()
            assert write(0xDEF0, 1, "zw\\xf6lf".encode()) == 0
            fini()
            assert descriptors() == before
        """)
        self.assertEqual(
            entries,
            [Entry(0xABC0, 26, "first one"), Entry(0xDEF0, 1, "zw\xf6lf")],
        )

    def test_any_name_makes_one_valid_line(self):
        entries = self.entries_after("""
            assert write(16, 1, b"a\\nb\\xffc") == 0
            assert write(32, 1, b"<" + b"x" * 100000 + b">") == 0
        """)
        self.assertEqual(entries[0].name, r"a\x0ab\udcffc")
        self.assertRegex(entries[1].name, r"^<x{500,2000}\.\.\.x{500,2000}>$")

    def test_threads_write_whole_lines(self):
        entries = self.entries_after("""
            import threading
            def writer(number):
                for i in range(300):
                    assert write(number + 1, i, b"%d" % number * 100) == 0
                    if i % 50 == 0:
                        fini()
            threads = [
                threading.Thread(target=writer, args=(n,)) for n in range(8)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        """)
        self.assertEqual(
            sorted(entries),
            [
                Entry(number + 1, i, str(number) * 100)
                for number in range(8)
                for i in range(300)
            ],
        )

    def test_copy_any_size(self):
        entries = self.entries_after("""
            line = b"10 1 " + b"n" * 58 + b"\\n"
            for size in 0, 64, 4096, 8192, 65536, 3 * 65536 + 64:
                with open("other.map", "wb") as file:
                    file.write(line * (size // 64))
                assert init() == 0
                before = os.path.getsize(own_path())
                assert copy(b"other.map") == 0
                assert os.path.getsize(own_path()) == before + size
            with open("other.map", "wb") as file:
                file.write(line + b"20 1 unterminated")
            assert copy(b"other.map") == 0
        """)
        self.assertEqual({e.name for e in entries[:-1]}, {"n" * 58})
        self.assertEqual(entries[-1], Entry(32, 1, "unterminated"))

    def test_errors_leak_nothing(self):
        entries = self.entries_after("""
            before = descriptors()
            assert init() == 0
            fini()
            os.unlink(own_path())
            os.symlink("elsewhere", own_path())
            for _ in range(100):
                assert init() == write(16, 1, b"lost") == -1
                assert copy(b"program.py") == -1
            os.unlink(own_path())
            os.mkfifo("fifo")
            for _ in range(100):
                assert copy(b"missing") == copy(b"fifo") == copy(b".") == -1
                assert copy(None) == write(16, 1, None) == -1
            assert write(16, 1, b"kept") == 0
            fini()
            assert descriptors() == before
        """)
        self.assertEqual(entries, [Entry(16, 1, "kept")])

    def test_naming_goes_on_after_fini(self):
        source = "fini()\nmake_function('later')(check)"
        names = [e.name for e in self.entries_after(source, on=True)]
        self.assertEqual(names.count("py::later:<made>"), 1)
        self.assertEqual(names.count(self.name("<module>")), 1)

    def test_compile_code(self):
        entries = self.entries_after("""
            def never_called():
                pass
            assert name_code(never_called.__code__) == 0
            assert not has_file()
            activate()
            os.closerange(3, 4096)  # so that system calls fail inside
            for _ in range(3):
                ctypes.set_errno(77)
                assert name_code(never_called.__code__) == 0
                assert ctypes.get_errno() == 77
        """)
        names = [entry.name for entry in entries]
        self.assertEqual(names.count(self.name("never_called")), 1)

    def test_child_has_a_map_of_its_own(self):
        entries = self.entries_after("""
            def child(expected):
                assert write(32, 1, b"child") == 0
                assert own_names() == expected
                os.unlink(own_path())
            assert write(16, 1, b"parent") == 0
            in_child(lambda: child(["child"]))
            assert persist(1) == 1
            in_child(lambda: child(["parent", "child"]))
            assert persist(0) == 0
        """)
        self.assertEqual(entries, [Entry(16, 1, "parent")])

    def test_persist_keeps_the_child_profiling(self):
        source = """
            old, new = make_function("old"), make_function("new")
            old(int)
            persist(1)
            def child():
                assert sys.is_stack_trampoline_active()
                assert own_names().count("py::old:<made>") == 1
                old(lambda: new(check))
            in_child(child)
        """
        names = [e.name for e in self.entries_after(source, on=True)]
        self.assertNotIn("py::new:<made>", names)
