"""The switches, as people type them."""

import sys

from test.perf_support.case import BACKENDS, SWITCHES, PerfCase

MAP, JITDUMP = SWITCHES[:2]
YES = ["1", " 1 ", "2", "-1", "true", "True", "On", "YES", '"1"', "1\r"]
NO = ["0", " 0", "00", "false", "no", "Off", "'no'"]


class OptionTest(PerfCase):
    def outcome(self, *options, **variables):
        """The backend that starts, and what is printed."""
        options = [word for option in options for word in ("-X", option)]
        process = self.execute(
            [sys.executable, "-S", *options, "-c", ""], **variables
        )
        return "".join(self.backends_of(process.pid)), process.err

    def test_values_mean_what_they_say(self):
        for backend, variable in zip(BACKENDS, (MAP, JITDUMP), strict=True):
            for value in [*YES, *NO, "", " "]:
                with self.subTest(variable=variable, value=value):
                    expected = (backend if value in YES else "", "")
                    self.assertEqual(
                        self.outcome(**{variable: value}), expected
                    )
                    if value.strip():
                        self.assertEqual(
                            self.outcome(f"{backend}={value}"), expected
                        )

    def test_anything_else_gets_one_warning(self):
        for value in "maybe", "1x", "tru\ne", "x" * 10000:
            for used, warning in (
                self.outcome(PYTHONPERFSUPPORT=value),
                self.outcome(f"perf={value}"),
            ):
                self.assertEqual(used, "")
                self.assertRegex(
                    warning, rf"\A.*ignoring .*={value[:2]}.{{0,200}}\n\Z"
                )

    def test_precedence(self):
        for options, variables, expected in [
            (["perf=0"], {MAP: "1"}, ""),
            (["perf=0"], {JITDUMP: "1"}, ""),
            (["perf"], {MAP: "0"}, "perf"),
            (["perf"], {JITDUMP: "1"}, "perf"),
            (["perf_jit"], {MAP: "1", JITDUMP: "0"}, "perf_jit"),
            (["perf_jit=0"], {MAP: "1", JITDUMP: "1"}, "perf"),
            (["perf", "perf_jit"], {}, "perf_jit"),
            ([], {MAP: "1", JITDUMP: "1"}, "perf_jit"),
            (["perf", "perf=off"], {}, ""),
            (["performance"], {}, ""),
        ]:
            with self.subTest(options=options, variables=variables):
                self.assertEqual(
                    self.outcome(*options, **variables), (expected, "")
                )
