"""The page, used in a real browser as a person would use it."""

import json
import re

from .browser import Browser
from .support import Case
from .test_output import NAMED, NAMES

SERVICE = """
    import threading
    def hot():
        burn(0.3)  # </script><img src=x onerror=alert(1)>
        burn(0.1)
    def key(n): burn(0.1)
    def sorter(): sorted([1], key=key)
    def deep(n): return deep(n - 1) if n else burn(0.1)
    def napper(): time.sleep(0.3)
    def never_sampled(): return "a secret"
    def main():
        hot(); sorter(); deep(500)
        thread = threading.Thread(target=napper, name="sleepy")
        thread.start(); thread.join()
    main()
"""


class PageCase(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        errors, self.browser.errors = self.browser.errors, []
        self.assertEqual(errors, [])

    def show(self, source, *options):
        self.record(source, "-o", "page.html", *options)
        self.page = self.folder / "page.html"
        self.browser.open(self.page)

    def text(self, id):
        return self.browser.evaluate(f"byId('{id}').textContent")

    def rows(self, id="functions"):
        return self.browser.evaluate(
            f"[...byId('{id}').tBodies[0].rows]"
            ".map((r) => [...r.cells].map((c) => c.textContent))"
        )

    def row(self, name):
        return next((r for r in self.rows() if r[-1].startswith(name)), None)

    def boxes(self):
        """The label and width of each box that is laid out."""
        return self.browser.evaluate(
            "graph.rows.flat()"
            ".map((b) => [shown.tree.label(b.node.f), b.x1 - b.x0])"
        )

    def width(self, name):
        return max(
            (w for label, w in self.boxes() if label.startswith(name)),
            default=0,
        )

    def click_box(self, name):
        place = self.browser.evaluate(f"""{{
            const box = graph.rows.flat()
                .filter((b) => shown.tree.label(b.node.f).startsWith({name!r}))
                .sort((a, b) => b.node.weight - a.node.weight)[0];
            const {{x, y}} = graph.canvas.getBoundingClientRect();
            [x + (box.x0 + box.x1) / 2,
             y + (box.node.depth + 0.5) * ROW - graph.scroller.scrollTop];
        }}""")
        self.browser.drag(place, place)

    def click_text(self, text):
        self.browser.evaluate(
            "[...document.querySelectorAll('button')].find((b) => "
            f"b.textContent.startsWith({json.dumps(text)})).click()"
        )

    def choose(self, id, label):
        self.browser.evaluate(f"""{{
            const control = byId('{id}');
            control.value = [...control.options]
                .find((o) => o.text.startsWith({label!r})).value;
            control.dispatchEvent(new Event('change'));
        }}""")


class PageTest(PageCase):
    def test_the_table_agrees_with_the_terminal_in_every_view(self):
        self.show(SERVICE, "--top", "99")
        pattern = r"([\d.]+ s) +([\d.]+ s) +([\d.]+%) +([\d.]+%)  (.*)"
        printed = {
            row[-1]: list(row)
            for row in re.findall(pattern, self.result.stderr)
        }
        for name in "hot (work.py)", "burn (work.py)", "deep (work.py)":
            self.assertEqual(self.row(name), printed[name])
        self.choose("kinds", "native")
        self.click_text("total")
        self.assertEqual(self.row("builtin_sorted"), printed["builtin_sorted"])
        self.choose("view", "all")
        self.assertEqual(
            self.row("builtin_sorted")[1], printed["builtin_sorted"][1]
        )
        totals = [float(row[1].split()[0]) for row in self.rows()]
        self.assertEqual(totals, sorted(totals, reverse=True))

    def test_a_chosen_function_shows_its_lines_callers_and_callees(self):
        self.show(SERVICE)
        self.click_text("hot (")
        _, first, second = self.rows("source")
        self.assertIn("burn(0.3)  # </script><img src=x", first[3])
        ratio = float(first[0].split()[0]) / float(second[0].split()[0])
        self.assertAlmostEqual(ratio, 3, delta=0.5)
        self.assertEqual(
            [row[-1] for row in self.rows("callers")], ["main (work.py)"]
        )
        self.assertEqual(self.rows("callees")[0][-1], "burn (work.py)")
        self.assertFalse(
            self.browser.evaluate(
                "byId('holds-source').hidden || document.images.length"
            )
        )
        self.assertNotIn("a secret", self.page.read_text())

    def test_source_can_be_left_out_and_a_changed_file_is_not_shown(self):
        self.show(SERVICE, "--no-source", "-o", "saved.pb.gz")
        self.assertNotIn("burn(0.3)", self.page.read_text())
        self.assertTrue(self.browser.evaluate("byId('holds-source').hidden"))
        self.perfprof("report", "saved.pb.gz", "-o", self.page)
        self.assertIn("burn(0.3)", self.page.read_text())
        self.script("# a new first line\n" + SERVICE.replace("\n    ", "\n"))
        self.perfprof("report", "saved.pb.gz", "-o", self.page)
        self.browser.reload()
        self.click_text("hot (")
        self.assertIn("has changed since it ran", self.text("details"))
        self.assertNotIn("burn(0.3)", self.page.read_text())
        self.record(
            "def edit(): open(__file__, 'a').write('#'); burn(0.2)\nedit()",
            "-o",
            self.page,
        )
        self.assertNotIn("burn(0.2)", self.page.read_text())

    def test_timeline_and_filters(self):
        self.show(SERVICE, "--mode", "wall")
        self.choose("thread", "sleepy")
        self.assertTrue(self.row("napper") and not self.row("hot"))
        self.choose("thread", "all")
        self.choose("state", "running")
        self.assertEqual(self.width("[sleeping]"), 0)
        self.choose("state", "all")
        self.assertGreater(self.width("[sleeping]"), 0)
        x, y, width = self.browser.evaluate(
            "{ const r = byId('activity').getBoundingClientRect(); "
            "[r.x, r.y + 9, r.width] }"
        )
        self.browser.drag((x + 0.9 * width, y), (x + 0.97 * width, y))
        self.assertTrue(self.row("napper") and not self.row("hot"))
        self.browser.go(-1)
        self.assertTrue(self.row("hot"))

    def test_state_survives_history_reload_and_another_view(self):
        self.show(SERVICE)
        before = self.width("key")
        self.click_box("key")
        for step in (
            lambda: None,
            self.browser.reload,
            lambda: self.choose("view", "all"),
            lambda: self.choose("view", "Python"),
            lambda: (self.browser.go(-1), self.browser.go(1)),
        ):
            step()
            self.assertAlmostEqual(self.width("key"), self.width("all"))
            self.assertEqual(self.width("hot"), 0)
        self.assertEqual(self.browser.evaluate("byId('view').value"), "python")
        self.browser.press("Escape")
        self.assertAlmostEqual(self.width("key"), before, delta=20)
        self.browser.go(-1)
        self.assertAlmostEqual(self.width("key"), self.width("all"))

    def test_keyboard_and_search(self):
        self.show(SERVICE)
        self.browser.evaluate("graph.canvas.focus()")
        self.browser.press(*["ArrowDown"] * 3, "Enter")
        self.assertRegex(
            self.text("status"), r"^hot \(work.py\) · .*/work.py$"
        )
        self.browser.press("/", *"burn (work.py:5)")
        self.assertRegex(
            self.text("matches"),
            r"% of all · .* (99|100)\.\d% of the zoomed box",
        )
        self.browser.press("Enter", "Enter")
        self.assertRegex(self.text("matches"), "box 2 of 3")
        self.assertEqual(self.width("hot"), 0)
        self.browser.evaluate("byId('search').select()")
        self.browser.press(*"perfprof (")  # part of the folder's name
        self.assertIn(" 0.0% of all", self.text("matches"))
        self.browser.evaluate("byId('paths').click()")
        self.assertNotIn(" 0.0% of all", self.text("matches"))

    def test_recursion_is_folded_and_the_tree_can_be_inverted(self):
        self.show(SERVICE, "--view", "python")
        depth = "graph.rows.length"
        self.assertLess(self.browser.evaluate(depth), 40)
        self.browser.evaluate("byId('unfolded').click()")
        self.assertGreater(self.browser.evaluate(depth), 500)
        self.browser.evaluate("byId('inverted').click()")
        tops = self.browser.evaluate(
            "graph.rows[1].map((b) => shown.tree.label(b.node.f))"
        )
        self.assertIn("<lambda> (work.py)", tops)

    def test_hostile_names_stay_text_in_a_narrow_dark_window(self):
        self.addCleanup(self.browser.resize, 1300, 900)
        self.addCleanup(self.browser.use_colours, "light")
        self.browser.resize(400, 800)
        self.browser.use_colours("dark")
        self.show(NAMED, "--sort", "total")
        self.click_text("total")
        for shown in NAMES.values():
            self.click_text(f"{shown} (work.py)")
            self.assertIn(shown, self.text("details"))
        self.assertEqual(self.browser.evaluate("document.images.length"), 0)
        self.assertLessEqual(
            self.browser.evaluate("document.documentElement.scrollWidth"), 400
        )
        colour = self.browser.evaluate(
            "getComputedStyle(document.body).backgroundColor"
        )
        self.assertLess(max(map(int, re.findall(r"\d+", colour))), 60)


class DifferenceTest(PageCase):
    def test_functions_match_though_they_moved_and_noise_is_told_apart(self):
        source = (
            "def slower(): burn({})\ndef same(): burn(0.3)\nslower(); same()"
        )
        for name, padding, seconds in ("old", "", 0.1), ("new", "\n" * 9, 0.5):
            (self.folder / name).mkdir()
            script = self.script(
                padding + source.format(seconds), f"{name}/work.py"
            )
            self.perfprof("record", "-o", f"{name}.pb.gz", script)
        text = self.perfprof(
            "diff",
            "old.pb.gz",
            "new.pb.gz",
            "-o",
            "diff.html",
            "--sort=total",
            "--top=99",
        ).stdout
        self.assertRegex(
            text,
            r"\+0\.[34]\d+ s +0\.\d+ s +0\.[45]\d+ s +real  "
            r"slower \(work.py\)",
        )
        self.assertRegex(text, r"noise  same \(work.py\)")
        self.browser.open(self.folder / "diff.html")
        self.assertRegex(self.row("slower")[3], r"^\+0\.[34]\d+ s$")
        self.assertIn("(noise)", self.row("same")[3])
        after = self.width("slower")
        self.choose("side", "before")
        self.assertLess(self.width("slower"), after / 2)
