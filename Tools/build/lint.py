"""make lint and make format."""

from pathlib import Path

from . import conda, host, packages
from .builder import Build
from .files import ROOT, build_root

_CONDA_TOOLS = ("ruff=0.16.9", "mypy=2.3.0")


def lint(build: Build) -> int:
    python_tools = _provide_tools()
    build.configure()
    checks: dict[str, host.Command] = {
        "ruff check": [python_tools / "ruff", "check", "--quiet"],
        "ruff format": [python_tools / "ruff", "format", "--diff", "--quiet"],
        "mypy": [python_tools / "mypy", f"--cache-dir={build_root()}/mypy"],
        "shellcheck": ["shellcheck", *_files("*.sh", "configure", ".ci/run")],
        "clang-format": ["clang-format", "-n", "-Werror", *_files("*.[ch]")],
        "clang-tidy": _clang_tidy(build),
    }
    failed = []
    for name, command in checks.items():
        host.say(name)
        if host.call(command, cwd=ROOT) != 0:
            failed.append(name)
    if failed:
        raise host.BuildError(
            f"{', '.join(failed)} found faults. make format mends the layout."
        )
    return 0


def reformat() -> None:
    ruff = _provide_tools() / "ruff"
    host.run([ruff, "check", "--select=I", "--fix"], cwd=ROOT)
    host.run([ruff, "format"], cwd=ROOT)
    host.run(["clang-format", "-i", *_files("*.[ch]")], cwd=ROOT)


def _provide_tools() -> Path:
    packages.install("clang-format", "clang-tidy", "shellcheck")
    return conda.environment(*_CONDA_TOOLS) / "bin"


def _files(*patterns: str) -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    names = host.run([*listing, *patterns], cwd=ROOT).splitlines()
    return [name for name in names if (ROOT / name).exists()]


def _clang_tidy(build: Build) -> host.Command:
    """Check the interpreter's C files against the configured headers."""
    tree = build.folder.with_name("source")
    headers = tree / "Include"
    folders = build.folder, headers, headers / "internal"
    flags = [f"-I{folder}" for folder in (*folders, folders[2] / "mimalloc")]
    flags += ["-std=c11", "-DPy_BUILD_CORE", "-fno-caret-diagnostics"]
    flags.append("-D_GNU_SOURCE=1")
    files = _files("Modules/*.c", "Objects/*.c", "Python/*.c")
    files += _files("Tools/fuzz/*.c")
    flags.append("-IModules/_perfprof")
    return ["clang-tidy", "--quiet", *files, "--", *flags]
