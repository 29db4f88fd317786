"""One configured and compiled interpreter."""

import os
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from . import (
    host,
    packages,
    pins,
    settings,
    source,
    tuning,
    unpatched,
    variants,
)
from .files import (
    build_root,
    cache_root,
    fingerprint,
    link,
    locked,
    read_stamp,
    remove,
)
from .host import say
from .targets import toolchain

_FRAME_POINTERS = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
_FAILED_MODULES = (
    b"Failed to build these modules",
    b"could not be imported",
    b"Could not build the ssl module",
)
_NO_FRAME_POINTERS = "--without-frame-pointers"


@dataclass(frozen=True)
class Build:
    """Build(base="3.11", variant="pydebug").make() returns that python."""

    base: str = pins.DEFAULT_BASE
    target: str = field(default_factory=host.triplet)
    variant: str = variants.DEFAULT
    patched: bool = True

    @property
    def folder(self) -> Path:
        name = self.target
        if self.variant != variants.DEFAULT:
            name += f"-{self.variant}"
        if not self.patched:
            name += "-unpatched"
        return build_root() / self.base / name

    @property
    def python(self) -> Path:
        return self.folder / "python"

    @property
    def traits(self) -> variants.Variant:
        return variants.resolve(self.variant, self.target)

    @property
    def is_tuned(self) -> bool:
        return tuning.PGO in self._options()

    def log(self, step: str) -> Path:
        return self.folder.with_name(f"{self.folder.name}.{step}.log")

    def plus(self, variant: str) -> "Build":
        """This build with one more variant."""
        names = [*self.variant.split("+"), variant]
        kept = (n for n in dict.fromkeys(names) if n != variants.DEFAULT)
        return replace(self, variant="+".join(kept))

    def without(self, *unwanted: str) -> "Build":
        """This build less some variants."""
        kept = (n for n in self.variant.split("+") if n not in unwanted)
        return replace(self, variant="+".join(kept) or variants.DEFAULT)

    def unpatched(self) -> "Build":
        """The base without our changes, built with the same flags."""
        return replace(self, patched=False)

    def configure(self) -> None:
        """Prepare the source, and configure afresh if anything changed."""
        packages.install(*packages.BUILD, *self.traits.packages)
        prepare = source.prepare if self.patched else unpatched.prepare
        options = self._all_options()
        tree = prepare(self.base)
        stamp = self.folder / ".configured"
        inputs = [tree / "configure"]
        if self.is_tuned:
            # A profile is useless once the code that it describes changes.
            inputs += sorted(tree.rglob("*.[chS]"))
        wanted = fingerprint(*inputs, unpatched.identity(tree), *options)
        with locked(self.folder):
            if read_stamp(stamp) == wanted:
                return
            say(f"Configuring {self}")
            remove(self.folder)
            self.folder.mkdir()
            # A relative path lets ccache serve other builds and checkouts.
            script = os.path.relpath(tree / "configure", self.folder)
            try:
                self._run("configure", ["sh", script, *options])
            except BaseException:
                self._discard_but_keep_log()
                raise
            stamp.write_text(wanted)

    def make(self, *arguments: str) -> Path:
        """Run CPython's make, configuring first; return the interpreter."""
        self.configure()
        with locked(self.folder):
            say(f"Making {' '.join([*arguments, str(self)])}")
            flags = [f"-j{host.jobs()}", *([] if host.verbose() else ["-s"])]
            self._run("make", ["make", *flags, *arguments])
            self._warn_of_failed_modules()
        if self == Build(self.base):
            self._link_into_top_folder()
        return self.python

    def __str__(self) -> str:
        return os.path.relpath(self.folder)

    def _options(self) -> list[str]:
        options = [*settings.load().options, *self.traits.options]
        if not self.patched:
            if _NO_FRAME_POINTERS in options:
                options.remove(_NO_FRAME_POINTERS)
            else:
                options.append(f"BASECFLAGS={_FRAME_POINTERS}")
        return options

    def _all_options(self) -> list[str]:
        options = self._options() + self._target_options()
        return _merge_flags(tuning.complete(options))

    def _target_options(self) -> list[str]:
        if self.target == host.triplet():
            return []
        compiler = "clang" if "CC=clang" in self._options() else "gcc"
        options = toolchain.configure_options(self.target, compiler)
        if toolchain.is_emulated(self.target):
            options.append(f"--with-build-python={Build(self.base).make()}")
        return options

    def _run(self, step: str, command: list[str]) -> None:
        # Only the saved settings count, not today's environment.
        unset = [f"-u{name}" for name in settings.BUILD_VARIABLES]
        environment = dict(self.traits.environment)
        options = self._all_options()
        if self.is_tuned:
            environment["PATH"] = tuning.search_path(options)
        else:
            environment |= _ccache_environment()
        if "--enable-shared" in options:
            # Finds libpython in the build folder, and after installation.
            environment["LD_RUN_PATH"] = "$ORIGIN:$ORIGIN/../lib"
        host.run_logged(
            ["env", *unset, *command],
            self.log(step),
            cwd=self.folder,
            env=environment,
            name=f"{step} in {self}",
        )

    def _warn_of_failed_modules(self) -> None:
        """CPython's make succeeds without them, and only the log tells."""
        log = self.log("make")
        output = b"" if host.verbose() else log.read_bytes()
        if any(phrase in output for phrase in _FAILED_MODULES):
            host.warn(f"some standard modules did not build. See {log}.")

    def _discard_but_keep_log(self) -> None:
        if (self.folder / "config.log").exists():
            (self.folder / "config.log").replace(self.log("config"))
        remove(self.folder)

    def _link_into_top_folder(self) -> None:
        names = [f"python{self.base}"]
        if self.base == pins.DEFAULT_BASE:
            names.append("python")
        for name in names:
            link(Path.cwd() / name, self.python.relative_to(Path.cwd()))


def _merge_flags(options: list[str]) -> list[str]:
    """Join repeated settings of CFLAGS and the like, which would override."""
    flags: dict[str, list[str]] = {}
    others = []
    for option in options:
        name, _, value = option.partition("=")
        if name.endswith(("FLAGS", "FLAGS_NODIST")):
            flags.setdefault(name, []).append(value)
        else:
            others.append(option)
    return others + [f"{name}={' '.join(v)}" for name, v in flags.items()]


def _ccache_environment() -> dict[str, str]:
    """Put ccache in front of the compilers without naming it in sysconfig."""
    ccache = shutil.which("ccache")
    if ccache is None:
        return {}
    links = cache_root() / "ccache-links"
    for compiler in "gcc", "clang", "aarch64-linux-gnu-gcc":
        if shutil.which(compiler):
            link(links / compiler, Path(ccache))
    return {
        "PATH": host.path_with(links),
        "CCACHE_DIR": str(cache_root() / "ccache"),
        "CCACHE_BASEDIR": str(build_root()),
        "CCACHE_NOHASHDIR": "1",
    }
