"""Applying the hook series, and writing it back."""

from .miniature import HOOK, MAIN_C, MiniatureTestCase

PATCH = "patches/3.13/10-greeting.patch"


class ApplyTests(MiniatureTestCase):
    def test_offsets_neither_stop_a_hook_nor_make_it_stale(self):
        moved = self.release("3.13.9", "/* A new line. */\n" * 30 + MAIN_C)
        self.succeed("./configure", f"--with-cpython={moved}")
        self.assert_builds("hooked")
        self.succeed("make", "check-patches", "refresh")
        self.assertEqual((self.project / PATCH).read_text(), HOOK)

    def test_changed_context_stops_the_build(self):
        changed = MAIN_C.replace('"stock";\n', '"stock";\nint neighbour;\n')
        source = f"--with-cpython={self.release('3.13.9', changed)}"
        self.assert_fails(
            ["./configure", source],
            f"{PATCH} does not apply to CPython 3.13.9",
            "Python/main.c",
            "Doc/maintaining.md",
        )
        self.assertFalse((self.build / "source").exists())

    def test_broken_series_leaves_the_last_good_tree(self):
        self.configure()
        self.assert_builds("hooked")
        self.write({"patches/3.13/20-again.patch": HOOK})
        self.assert_fails(["make"], "20-again.patch does not apply")
        self.assertIn("WORD", (self.build / "hooks/Python/main.c").read_text())
        (self.project / "patches/3.13/20-again.patch").unlink()
        self.assert_builds("hooked")

    def test_removed_hook_is_undone(self):
        self.configure()
        self.assert_builds("hooked")
        (self.project / PATCH).unlink()
        self.assert_builds("stock")


class RefreshTests(MiniatureTestCase):
    def setUp(self):
        super().setUp()
        self.configure()
        self.tree = self.build / "hooks"

    def edit(self, file, old, new):
        path = self.tree / file
        path.write_text(path.read_text().replace(old, new))

    def commit(self, message):
        who = "-c", "user.name=test", "-c", "user.email="
        self.succeed("git", *who, "commit", "-am", message, cwd=self.tree)

    def test_edit_builds_and_goes_into_its_hook(self):
        self.edit("Python/main.c", 'ending = ""', 'ending = "!"')
        self.assert_builds("hooked!")
        self.assertIn(PATCH, self.succeed("make", "refresh"))
        text = (self.project / PATCH).read_text()
        self.assertTrue(text.startswith("Greet with our own word.\n\ndiff"))
        self.succeed("make", "distclean")
        self.configure()
        self.assert_builds("hooked!")

    def test_new_commit_becomes_a_patch(self):
        self.edit("LICENSE", "licence", "terms")
        self.assert_fails(["make", "refresh"], "0 hooks touch LICENSE")
        self.commit("20-terms\n\nSay it differently.")
        self.succeed("make", "refresh", "check-patches")
        text = (self.project / "patches/3.13/20-terms.patch").read_text()
        self.assertIn("+upstream's terms", text)

    def test_commit_without_a_reason_is_refused(self):
        self.edit("LICENSE", "licence", "terms")
        self.commit("20-terms")
        self.assert_fails(["make", "refresh"], "says why the hook exists")

    def test_check_finds_a_patch_in_another_form(self):
        self.write({PATCH: HOOK.replace("+3,4 @@", "+3,4 @@ a heading")})
        self.assert_fails(["make", "check-patches"], "10-greeting.patch")
        self.succeed("make", "refresh", "check-patches")
        self.assertEqual((self.project / PATCH).read_text(), HOOK)

    def test_unsaved_edit_is_never_overwritten(self):
        self.edit("Python/main.c", 'ending = ""', 'ending = "!"')
        self.write({PATCH: HOOK.replace("our own", "another")})
        self.assert_fails(["make"], "has edits")
        self.assertIn('"!"', (self.tree / "Python/main.c").read_text())


class FrameChangeTests(MiniatureTestCase):
    CHANGE = "frame = tstate->current_frame = callee;\n"

    def configure_with(self, loop):
        self.release()
        folder = self.tmp / "Python-3.13.5"
        (folder / "Python/ceval.c").write_text(loop)
        return ["./configure", f"--with-cpython={folder}"]

    def test_a_change_without_a_hook_stops_the_build(self):
        command = self.configure_with("\n" + self.CHANGE)
        self.assert_fails(command, "without a hook at Python/ceval.c:2")

    def test_a_change_with_one_passes(self):
        self.succeed(*self.configure_with(self.CHANGE + "_PyPerf_CALLED();"))
