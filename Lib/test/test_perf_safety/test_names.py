"""Awkward names, and very many of them."""

import random
import re

from test.perf_support.case import PerfCase, for_both_backends

ALPHABET = "aZ9 :;\\<>é€😀\n\r\0\t\x1c\x7f\x85\u2028\ud800\udcff"


# For tests that measure memory: ASan otherwise holds on to what is freed.
NO_QUARANTINE = {
    "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=0"
    ":thread_local_quarantine_size_kb=0"
}


def escaped(text):
    def escape(match):
        code = ord(match[0])
        return f"\\x{code:02x}" if code < 256 else f"\\u{code:04x}"

    return re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", escape, text)


@for_both_backends
class NameTest(PerfCase):
    def written(self, pairs):
        """What the file calls functions with these names and file names."""
        process = self.run_quietly(f"""
            functions = [make_function(*pair) for pair in {pairs!a}]
            for function in functions:
                assert function(int) == 0
            os._exit(0)
        """)
        return self.names(process.pid)[-len(pairs) :]

    def test_any_text_stays_one_valid_line(self):
        chance = random.Random(3)

        def text():
            return "".join(chance.choices(ALPHABET, k=chance.randrange(12)))

        pairs = list(dict.fromkeys((text(), text()) for _ in range(500)))
        self.assertEqual(
            self.written(pairs),
            [f"py::{escaped(name)}:{escaped(file)}" for name, file in pairs],
        )

    def test_overlong_names_are_shortened_in_the_middle(self):
        fillers = ["x", "é", "😀", "\n"]
        pairs = [(f"head{c * 100_000}tail", f"/a/{c * 100_000}/z.py")
                 for c in fillers]  # fmt: skip
        for filler, name in zip(fillers, self.written(pairs), strict=True):
            part = f"(?:{re.escape(escaped(filler))})+"
            part = rf"{part}\.\.\.{part}"
            self.assertRegex(name, rf"^py::head{part}tail:/a/{part}/z\.py$")
            self.assertIn(len(name.encode()), range(2020, 2054))

    def test_names_that_store_the_same_bytes_differ(self):
        self.assertEqual(
            self.written([("ab", "f"), ("\u6261", "f"), ("f", "ab")]),
            ["py::ab:f", "py::\u6261:f", "py::f:ab"],
        )

    def test_naming_runs_no_code_and_keeps_the_exception(self):
        self.run_quietly("""
            class Trap(str):
                def __hash__(self):
                    os.abort()
            def catcher():
                try:
                    yield
                except KeyError as error:
                    yield error, shown()[0]
            catcher.__code__ = catcher.__code__.replace(
                co_filename=Trap("\\udc80"))
            sys.deactivate_stack_trampoline()
            generator, error = catcher(), KeyError()
            next(generator)
            activate()
            assert generator.throw(error) == (error, "catcher")
        """)

    def test_classes_are_named_with_their_module(self):
        early, late = self.evaluate("""
            def named():
                return [short(n) for n in own_names() if n.endswith("<it>")]
            source = "early = named()\\ndef idle(): pass\\n"
            for number in [0, *range(2000)]:
                source += f"class C{number}{'_' * 50}: check()\\n"
            exec(compile(source, "<it>", "exec"))
            print((early, named()))
        """)
        names = ["<module>", *(f"C{n}{'_' * 50}" for n in range(2000))]
        self.assertGreater(len(early), 100)
        # Where lines count, the first class is there twice.
        if self.backend == "perf_jit" or "perf_lines" in self.features:
            del late[1]
        self.assertEqual(late, names)

    def test_a_million_short_lived_code_objects(self):
        file_growth, memory_growth = self.evaluate(
            """
            code = compile("1", "<template>", "eval")
            def churn(count):
                for _ in range(count):
                    eval(code.replace())
                return os.path.getsize(own_path()), resident_bytes()
            churn(1)
            before, after = churn(10_000), churn(1_000_000)
            print((after[0] - before[0], after[1] - before[1]))
        """,
            **NO_QUARANTINE,
        )
        self.assertEqual(file_growth, 0)
        self.assertLess(memory_growth, 1_000_000)


class LimitTest(PerfCase):
    features = ()

    def test_names_beyond_the_limit_share_one(self):
        limit = 2**20
        lines, memory_growth, last = self.evaluate(
            f"""
            code = compile("0", "f", "eval")
            # Made first, as some builds never free a code object's name.
            names = [sys.intern(str(i)) for i in range({limit} + 1000)]
            before = resident_bytes()
            for name in names:
                eval(code.replace(co_qualname=name))
            growth = resident_bytes() - before
            addresses = make_function("late")(_testperf.return_addresses)
            with open(own_path()) as file:
                lines = file.readlines()
            print((len(lines), growth, names_of(addresses)[0]))
        """,
            **NO_QUARANTINE,
        )
        self.assertIn(lines, range(limit - 8, limit + 1))
        self.assertLess(memory_growth, 48 * limit)
        self.assertEqual(last, "py::<unnamed>:")
