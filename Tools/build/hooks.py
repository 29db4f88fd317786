"""The hook series: patches/BASE as commits in a git tree, and back again."""

import os
import re
import shutil
from pathlib import Path

from . import unpatched
from .files import ROOT, fingerprint, read_stamp, staged
from .host import BuildError, run, say

# The result must not depend on the user's git configuration.
_GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_SEQUENCE_EDITOR": ":",
    "GIT_AUTHOR_NAME": "cpython-perf",
    "GIT_AUTHOR_EMAIL": "",
    "GIT_COMMITTER_NAME": "cpython-perf",
    "GIT_COMMITTER_EMAIL": "",
}
_HOOK_NAME = re.compile(r"\d\d-[\w-]+")


class HookTree:
    """A copy of the base, under git, with one commit for each hook.

    A commit's subject is the patch's name and its body the patch's opening
    text.  The tag `base` marks the unpatched source, and `saved` the state
    that patches/ describes.
    """

    def __init__(self, base: str) -> None:
        self.base = base
        self.path = unpatched.folder(base).with_name("hooks")
        self._patches = ROOT / "patches" / base
        self._stamp = self.path / ".git/series"

    def update(self) -> None:
        """Follow changes to the base or to patches/."""
        origin = unpatched.prepare(self.base)
        exists = self.path.exists()
        same_base = exists and (
            unpatched.identity(self.path) == unpatched.identity(origin)
        )
        if same_base and read_stamp(self._stamp) == self._series_digest():
            return
        if exists and self._has_unsaved_work():
            raise BuildError(
                f"{self.path} has edits, and patches/{self.base} or the base "
                "changed under them. Save what you need, delete that folder "
                "and run make again."
            )
        if not same_base:
            self._create(origin)
        self._apply_series()

    def files(self) -> list[str]:
        return self._git("ls-files", "-z").split("\0")[:-1]

    def refresh(self, *, check: bool = False) -> list[str]:
        """Write the commits to patches/; return the names that changed."""
        self.update()
        if not check:
            self._fold_edits()
        old = {patch.name: patch.read_text() for patch in self._series()}
        commits = self._git("rev-list", "--reverse", "base..").split()
        new = dict(map(self._export, commits))
        if list(new) != sorted(new) or len(new) != len(commits):
            raise BuildError(
                f"the commits in {self.path} must have distinct subjects, in "
                "sorted order. Fix them with: git rebase -i base"
            )
        changed = [
            name
            for name in sorted(old.keys() | new.keys())
            if _without_offsets(old.get(name, ""))
            != _without_offsets(new.get(name, ""))
        ]
        if not check:
            self._patches.mkdir(parents=True, exist_ok=True)
            for name in changed:
                if name in new:
                    (self._patches / name).write_text(new[name])
                else:
                    (self._patches / name).unlink()
            self._mark_saved()
        return changed

    def _series(self) -> list[Path]:
        return sorted(self._patches.glob("*.patch"))

    def _series_digest(self) -> str:
        series = self._series()
        return fingerprint(*(patch.name for patch in series), *series)

    def _mark_saved(self) -> None:
        self._git("tag", "--force", "saved")
        self._stamp.write_text(self._series_digest())

    def _has_unsaved_work(self) -> bool:
        head, saved = self._git("rev-parse", "HEAD", "saved").split()
        return head != saved or bool(self._git("diff", "--name-only", "HEAD"))

    def _create(self, origin: Path) -> None:
        with staged(self.path) as draft:
            ignore = shutil.ignore_patterns("__pycache__", ".gitattributes")
            shutil.copytree(origin, draft, symlinks=True, ignore=ignore)
            for command in (
                "init --quiet --initial-branch=hooks",
                "config core.looseCompression 0",
                "config gc.auto 0",
                "add --all --force",
                "commit --quiet --message=base",
                "tag base",
                "tag saved",
            ):
                run(["git", *command.split()], cwd=draft, env=_GIT_ENVIRONMENT)

    def _apply_series(self) -> None:
        say(f"Applying patches/{self.base}")
        self._git("reset", "--hard", "base")
        try:
            for patch in self._series():
                self._apply(patch)
        except BaseException:
            self._git("reset", "--hard", "saved")
            raise
        self._mark_saved()

    def _apply(self, patch: Path) -> None:
        name = patch.relative_to(ROOT)
        try:
            self._git("apply", "--index", str(patch))
        except BuildError as error:
            raise BuildError(
                f"the hook {name} does not apply to CPython "
                f"{unpatched.version(self.path)}: {error}\nBuild a release "
                "that Doc/building.md lists as tested, or adapt the hook as "
                "Doc/maintaining.md describes."
            ) from None
        opening = re.split(r"(?m)^(?:diff --git|---) a/", patch.read_text())[0]
        message = f"{patch.stem}\n\n{opening}"
        self._git("commit", "--cleanup=whitespace", "-F-", stdin=message)

    def _fold_edits(self) -> None:
        """Move each uncommitted edit into the hook that owns its file."""
        for file in self._git("diff", "--name-only", "HEAD").splitlines():
            log = self._git("log", "--format=%s", "base..", "--", file)
            owners = {s.removeprefix("fixup! ") for s in log.splitlines()}
            if len(owners) != 1:
                raise BuildError(
                    f"{len(owners)} hooks touch {file}, so it is not clear "
                    f"where your edit belongs. Commit it in {self.path}, as "
                    "a new hook or with: git commit --fixup=COMMIT"
                )
            self._git("commit", f"--message=fixup! {owners.pop()}", file)
        try:
            self._git("rebase", "--interactive", "--autosquash", "base")
        except BuildError as error:
            raise BuildError(
                f"{error}\nFinish the rebase in {self.path}, then run make "
                "refresh again."
            ) from None

    def _export(self, commit: str) -> tuple[str, str]:
        message = self._git("log", "-1", "--format=%B", commit)
        name, _, opening = message.strip().partition("\n\n")
        if not _HOOK_NAME.fullmatch(name) or not opening:
            raise BuildError(
                f"the commit {name!r} in {self.path} needs a subject like "
                "10-eval-loop and a body that says why the hook exists."
            )
        # One line of context and no function names: the less a hook quotes,
        # the more point releases it survives.
        diff = self._git("diff", "--unified=1", f"{commit}^", commit)
        diff = re.sub(r"(?m)^index .*\n", "", diff)
        diff = re.sub(r"(?m)^(@@ .*? @@).*", r"\1", diff)
        return f"{name}.patch", f"{opening}\n\n{diff}"

    def _git(self, *args: str, stdin: str = "") -> str:
        command = ["git", *args]
        return run(command, cwd=self.path, env=_GIT_ENVIRONMENT, stdin=stdin)


def _without_offsets(patch: str) -> str:
    """Line numbers move with each new Debian fix, and that is no change."""
    return re.sub(r"(?m)^@@ .*? @@", "@@", patch)
