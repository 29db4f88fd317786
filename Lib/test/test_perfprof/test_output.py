"""The files that perfprof writes, and names that must stay text."""

import json
import shutil
from unittest import mock

import perfprof
from perfprof.export import output, page
from perfprof.export.output import Output

from . import support
from .support import Case, Stacks

NAMES = {
    "<script>": "<script>",
    "</script><img src=x onerror=alert(1)>": (
        "</script><img src=x onerror=alert(1)>"
    ),
    "<!-- $title &amp; 名前": "<!-- $title &amp; 名前",
    "red\x1b[31m\x9b\u202e\nline": r"red\x1b[31m\x9b\u202e\x0aline",
    "one;two 3": "one;two 3",
    "👩\u200d🔬\u3000wide": "👩\u200d🔬\u3000wide",
}
NAMED = f"""
    import zlib
    def template(): burn(0.08)
    def other(): burn(0.15, lambda: zlib.compress(os.urandom(30000)))
    for name in {list(NAMES)!a}:
        code = template.__code__.replace(co_qualname=name)
        type(template)(code, globals())()
    other()
"""


class FormatsTest(Case):
    def test_formats_agree_and_names_stay_text(self):
        stacks = self.record(NAMED, "-o", "out.speedscope.json", "--top", "60")
        document = json.loads(
            (self.folder / "out.speedscope.json").read_bytes()
        )
        frames = document["shared"]["frames"]
        (sampled,) = document["profiles"]
        in_json = Stacks()
        for stack, weight in zip(
            sampled["samples"], sampled["weights"], strict=True
        ):
            in_json[tuple(frames[index]["name"] for index in stack)] += weight
        self.assertEqual(sampled["unit"], "seconds")
        self.assertAlmostEqual(sampled["endValue"], in_json.total())
        self.assertAlmostEqual(in_json.total() * 499, stacks.total(), delta=1)

        file = self.folder / "work.py"
        for shown in NAMES.values():
            folded = shown.replace(";", r"\x3b")
            self.assert_sampled(stacks, "<module>", folded, "burn")
            self.assertAlmostEqual(
                in_json.through(shown).total() * 499,
                stacks.mentioning(f";{folded} ({file})").total(),
                delta=1,
            )
            self.assertIn(f"{shown} (work.py)\n", self.result.stderr)
        self.assertNotRegex(self.result.stderr, "[\x1b\x9b\u202e]")

    def test_a_terminal_that_knows_only_ascii(self):
        environment = support.environment(PYTHONIOENCODING="ascii")
        stacks = self.record("burn()", env=environment)
        self.assertIn(r"\xe9 \u540d", self.result.stderr)
        self.assert_sampled(stacks.mentioning("é 名"), "burn")

    def test_a_saved_profile_reports_as_its_recording_did(self):
        self.record(NAMED, "-o", "saved.pb.gz", "--by", "line,thread")
        folded, tables = self.output.read_text(), self.result.stderr
        result = self.perfprof(
            "report", "saved.pb.gz", "-o", "-", "--by", "line,thread"
        )
        self.assertEqual(result.stdout, folded)
        self.assertEqual(
            result.stderr.strip(), tables.partition("Wrote")[0].strip()
        )


class DestinationTest(Case):
    def test_a_bad_destination_is_refused_before_the_program_runs(self):
        (self.folder / "folder.html").mkdir()
        script = self.script("say('ran')")
        for name, message in (
            ("out.svg", r"end the name in \.html, \.folded"),
            ("missing/out.html", "No such file or directory"),
            ("folder.html", "not a regular file"),
        ):
            result = self.assert_refused(
                ["record", "-o", name, script], message
            )
            self.assertEqual(result.stdout, "")

    def test_a_build_without_the_scripts_refuses_a_page(self):
        shutil.copy(page._PACKAGE / "vendor.json", self.folder)
        with (
            mock.patch.object(page, "_PACKAGE", self.folder),
            mock.patch.object(output, "_VENDOR", self.folder / "vendor"),
        ):
            with self.assertRaisesRegex(perfprof.Error, "write a .speedscope"):
                Output(str(self.folder / "out.html"))
            Output(str(self.output))

    def test_a_failed_program_does_not_replace_a_profile(self):
        self.output.write_text("earlier 1\n")
        self.record("burn(); 1 / 0", status=1)
        self.assertEqual(self.output.read_text(), "earlier 1\n")
        self.output = self.folder / "out-failed.folded"
        self.assertIn(f"Wrote {self.output}", self.result.stderr)
        self.assert_sampled(self.stacks(), "<module>", "burn")

    def test_a_link_and_its_target_s_mode_survive(self):
        target = self.folder / "target"
        target.touch(0o600)
        self.output.symlink_to(target)
        self.assert_sampled(self.record("burn()"), "burn")
        self.assertTrue(self.output.is_symlink())
        self.assertEqual(target.stat().st_mode & 0o777, 0o600)
