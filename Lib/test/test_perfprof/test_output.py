"""The files that perfprof writes, and names that must stay text."""

import html
import json
import os
import re
import shutil
from unittest import mock

import perfprof
from perfprof import page
from perfprof.output import Output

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
# Added to a page to use it as a person would, and to say what it showed.
DRIVER = """
<script>
const pause = () => new Promise((resolve) => setTimeout(resolve, 300));
const find = (name) => [...document.querySelectorAll("g.frame")]
  .filter((g) => g.getAttribute("name") === name)
  .sort((a, b) => b.getAttribute("width") - a.getAttribute("width"))[0];
const look = () => [...document.querySelectorAll("g.frame")].map((g) => ({
  name: g.getAttribute("name"),
  width: Number(g.getAttribute("width")),
  colour: g.querySelector("rect").getAttribute("fill"),
}));
const enter = (id, value, event) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event(event));
};
const seen = { errors: [] };
addEventListener("error", (event) => seen.errors.push(event.message));
window.alert = () => seen.errors.push("alert");
(async () => {
  await pause();
  seen.start = look();
  seen.images = document.images.length;
  const frame = find("<script> (work.py)");
  frame.dispatchEvent(new MouseEvent("mouseover"));
  seen.details = document.getElementById("details").textContent;
  seen.tooltip = frame.querySelector("title").textContent;
  frame.dispatchEvent(new MouseEvent("click"));
  seen.zoomed = look();
  document.getElementById("reset").click();
  seen.reset = look();
  enter("search", " OTHER (", "input");
  seen.searched = look();
  seen.matches = document.getElementById("matches").textContent;
  enter("view", "all", "change");
  seen.all = look();
  document.body.textContent = JSON.stringify(seen);
})();
</script>
"""


class FormatsTest(Case):
    def test_formats_agree_and_names_stay_text(self):
        stacks = self.record(NAMED, "-o", "out.speedscope.json", "--top", "30")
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
        self.assertEqual(in_json.total(), stacks.total())
        self.assertEqual(sampled["endValue"], stacks.total())

        file = self.folder / "work.py"
        for shown in NAMES.values():
            folded = shown.replace(";", r"\x3b")
            self.assert_sampled(stacks, "<module>", folded, "burn")
            self.assertEqual(
                in_json.through(shown).total(),
                stacks.mentioning(f";{folded} ({file})").total(),
            )
            self.assertIn(f"{shown} ({file})\n", self.result.stderr)
        self.assertTrue(self.result.stderr.replace("\n", "").isprintable())

    def test_a_terminal_that_knows_only_ascii(self):
        environment = support.environment(PYTHONIOENCODING="ascii")
        stacks = self.record("burn()", env=environment)
        self.assertIn(r"\xe9 \u540d", self.result.stderr)
        self.assert_sampled(stacks.mentioning("é 名"), "burn")

    def test_the_page_in_a_browser(self):
        stacks = self.record(NAMED, "-o", "page.HTML")
        seen = self.browse(self.folder / "page.HTML")
        self.assertEqual((seen["errors"], seen["images"]), ([], 0))

        def widest(state, name):
            found = [frame for frame in seen[state] if frame["name"] == name]
            return max(found, key=lambda frame: frame["width"], default=None)

        for shown in NAMES.values():
            self.assertTrue(widest("start", f"{shown} (work.py)"), shown)
        script, other = "<script> (work.py)", "other (work.py)"
        count = stacks.through("<script>").total()
        self.assertIn(f"{script} · {count} samples", seen["details"])
        self.assertEqual(seen["tooltip"], seen["details"])

        full = widest("start", "all")["width"]
        self.assertAlmostEqual(
            widest("start", script)["width"], full * count / stacks.total()
        )
        self.assertAlmostEqual(widest("zoomed", script)["width"], full)
        self.assertIsNone(widest("zoomed", other))
        self.assertAlmostEqual(
            widest("reset", script)["width"], widest("start", script)["width"]
        )

        def hue(state, name):
            return re.search(r"\d+", widest(state, name)["colour"])[0]

        kinds = (script, "builtin_sum", "deflate", "all")
        self.assertEqual(len({hue("start", name) for name in kinds}), 4)
        self.assertNotEqual(hue("searched", other), hue("start", other))
        self.assertEqual(hue("searched", script), hue("start", script))
        count = stacks.through("other").total()
        self.assertRegex(seen["matches"], f"^{count} samples")
        self.assertTrue(widest("all", "Py_BytesMain"))
        self.assertIsNone(widest("start", "Py_BytesMain"))

    def browse(self, path):
        """Open a copy of a page, with no other file beside it."""
        alone = self.folder / "alone"
        alone.mkdir()
        copy = alone / "copy.html"
        copy.write_bytes(path.read_bytes() + DRIVER.encode())
        command = [
            shutil.which("chromium") or "chromium-browser",
            "--headless",
        ]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        command += [
            *("--disable-gpu", "--disable-quic", "--no-first-run"),
            *("--disable-background-networking", "--disable-sync"),
            *("--disable-component-update", "--window-size=1400,900"),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={self.folder / 'browser'}",
            *("--virtual-time-budget=5000", "--dump-dom", copy.as_uri()),
        ]
        document = support.run(command, check=True).stdout
        body = re.search(r"<body>(\{.*\})\s*</body>", document, re.S)
        self.assertTrue(body, document[-2000:])
        return json.loads(html.unescape(body[1]))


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
        shutil.copy(page._HERE / "vendor.json", self.folder)
        with mock.patch.object(page, "_HERE", self.folder):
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
