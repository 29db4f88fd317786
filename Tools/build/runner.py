"""Running a built interpreter, on the host or in the guest."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from . import host, tools
from .builder import Build
from .files import ROOT, build_root
from .targets import guest, toolchain


class Runner:
    """Builds an interpreter and then runs it with perf at hand."""

    def __init__(self, build: Build) -> None:
        self.build = build
        self.emulated = toolchain.is_emulated(build.target)
        build.make()
        if self.emulated:
            self._precompile()
        else:
            tools.provide_perf()

    def run(
        self,
        arguments: Sequence[str | Path],
        *,
        output: BinaryIO | None = None,
        new_perf: bool = False,
        shared: Sequence[Path] = (),
    ) -> int:
        """Return the exit status; `new_perf` puts perf 6.12 first on PATH."""
        command: host.Command = [self.build.python, *arguments]
        environment = dict(self.build.traits.environment)
        if not self.emulated:
            if new_perf:
                environment["PATH"] = host.path_with(tools.new_perf().parent)
                environment["PERF_CONFIG"] = str(tools.patient_perf_config())
            return host.call(command, env=environment, output=output)

        environment["PATH"] = guest.PATH
        if new_perf:
            environment["PATH"] = f"{guest.NEW_PERF}:{guest.PATH}"
        for name, value in os.environ.items():
            if name.startswith("PYTHON") and name != "PYTHONPATH":
                environment[name] = value
        return guest.run(
            command,
            environment=environment,
            shared=[ROOT, Path.cwd(), build_root(), *shared],
            streams=(output or sys.stdout.buffer, output or sys.stderr.buffer),
        )

    def _precompile(self) -> None:
        """Compiling the library would take the emulator many minutes."""
        library = self.build.folder.with_name("source") / "Lib"
        skip = r"/(idlelib|lib2to3|test/(?!support|libregrtest|perf_|__))"
        compile_all = ["-m", "compileall", "-q", "-x", skip, str(library)]
        host.run([Build(self.build.base).python, *compile_all])
