"""./configure: take our own options and pass the rest to CPython's."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from . import host, packages, pins, settings, source, unpatched
from .builder import Build
from .files import ROOT
from .host import BuildError

_OPTION = "--with-cpython"
_USAGE = f"""\
Usage: ./configure [{_OPTION}=SOURCE] [CPython's options]...

  {_OPTION}=BASE     build on one of: {", ".join(pins.BASES)}
  {_OPTION}=PATH     build on this CPython tarball or folder, offline
  --without-frame-pointers
                          leave them out; only DWARF unwinding then works
  --help=cpython          list CPython's options (fetches its source)

Doc/building.md has the details."""


def configure(arguments: list[str]) -> int:
    if "--help" in arguments or "-h" in arguments:
        print(_USAGE)
        return 0
    packages.install(*packages.BUILD)
    chosen = _parse(arguments)
    if "--help=cpython" in arguments:
        script = source.prepare(settings.load().base) / "configure"
        return host.call(["sh", script, "--help"])
    with _saved_unless_it_fails(chosen):
        Build(chosen.base).configure()
    if Path.cwd() != ROOT:
        Path("Makefile").write_text(f"include {ROOT}/Makefile\n")
    host.say("Configured. Now run make.")
    return 0


def _parse(arguments: list[str]) -> settings.Settings:
    chosen = settings.Settings()
    for argument in arguments:
        name, _, value = argument.partition("=")
        if name != _OPTION:
            chosen.options.append(argument)
        elif not value:
            raise BuildError(f"{_OPTION} needs a value.\n\n{_USAGE}")
        elif value.replace(".", "").isdigit() and not Path(value).exists():
            chosen.base = pins.check_base(value)
        else:
            path = Path(value).expanduser().resolve()
            chosen.base = unpatched.base_of(path)
            chosen.sources[chosen.base] = str(path)
    given = {option.partition("=")[0] for option in chosen.options}
    for option in settings.options_from_environment():
        if option.partition("=")[0] not in given:
            chosen.options.append(option)
    return chosen


@contextlib.contextmanager
def _saved_unless_it_fails(chosen: settings.Settings) -> Iterator[None]:
    previous = settings.load()
    chosen.save()
    try:
        yield
    except BaseException:
        previous.save()
        raise
