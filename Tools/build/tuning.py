"""The compiler and the options of a tuned build."""

import shutil
from pathlib import Path

from . import host, packages

PGO = "--enable-optimizations"

# Fastest first, by the figures in Doc/performance.md.
_CLANG_VERSIONS = (19, 22, 21, 20, 18, 17, 16)
_CLANG_TOOLS = ("clang", "ld.lld", "llvm-ar", "llvm-profdata")
# Each option that tuning implies, and what a user may have said instead. An
# archive of LTO objects would suit only the compiler that made it, so
# embedders get the shared library.
_IMPLIED = {
    "--with-lto": ("--with-lto", "--without-lto"),
    "--enable-shared": ("--enable-shared", "--disable-shared"),
    "--without-static-libpython": (
        "--with-static-libpython",
        "--without-static-libpython",
        "--disable-shared",
    ),
}


def complete(options: list[str]) -> list[str]:
    """Add what tuning implies to configure's options, if they ask for it."""
    if PGO not in options:
        return options
    given = {option.partition("=")[0] for option in options}
    added = [new for new, said in _IMPLIED.items() if given.isdisjoint(said)]
    if "CC" not in given and (folder := _fastest_clang()):
        added.append(f"CC={folder}/clang")
    return options + added


def search_path(options: list[str]) -> str:
    """PATH, led by the folder where the chosen Clang keeps its other tools."""
    compilers = [o.removeprefix("CC=") for o in options if o.startswith("CC=")]
    found = shutil.which(compilers[-1].split()[0]) if compilers else None
    if found and "clang" in Path(found).name:
        return host.path_with(Path(found).resolve().parent)
    return host.path_with()


def _fastest_clang() -> Path | None:
    """The folder of a Clang that can do PGO and ThinLTO. None means GCC."""
    for version in _CLANG_VERSIONS:
        needed = [f"{name}-{version}" for name in ("clang", "lld", "llvm")]
        needed.append(f"libclang-rt-{version}-dev")
        if packages.are_available(*needed):
            packages.install(*needed)
        if folder := _complete_clang(f"clang-{version}"):
            return folder
    return _complete_clang("clang")


def _complete_clang(name: str) -> Path | None:
    if not (found := shutil.which(name)):
        return None
    folder = Path(found).resolve().parent
    if not all((folder / tool).exists() for tool in _CLANG_TOOLS):
        return None
    runtime = Path(host.run([found, "-print-resource-dir"]).strip())
    return folder if any(runtime.rglob("libclang_rt.profile*")) else None
