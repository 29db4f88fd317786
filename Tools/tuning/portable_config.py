"""Make an installed configuration independent of the compiler that tuned it.

setuptools and python3-config hand sysconfig's compiler and flags to whoever
builds an extension, on a machine that may have only GCC.
Usage: portable_config.py LIBDEST
"""

import pprint
import re
import runpy
import sys
from pathlib import Path

# A program's name, with or without a folder and a version.
_PROGRAM = r"(?<![\w./+-])(?:/[\w./-]*/)?{}(?:-\d+)?(?![\w./+-])"
_SUBSTITUTIONS = {
    _PROGRAM.format(r"clang\+\+"): "g++",
    _PROGRAM.format("clang"): "gcc",
    _PROGRAM.format("llvm-(ar|profdata)"): r"\1",
    r"-mllvm \S+|-Wl,-mllvm,\S+|-Wl,--lto-\S+|-Wno-backend-plugin": "",
    r"-flto(=\w+)?(?![\w-])|-fuse-ld=lld": "",
    r"-fprofile-use=\"[^\"]*\"|-fprofile-[\w-]+(=\S+)?": "",
    r"'--with-lto=thin'": "'--with-lto'",
}
# These only serve to build CPython itself.
_BUILD_ONLY = r"LLVM_\w+|PGO_PROF_\w+|PERF_\w+FLAGS|PERF_OBJCOPY"


def portable(text: str) -> str:
    for pattern, replacement in _SUBSTITUTIONS.items():
        text = re.sub(pattern, replacement, text)
    return text


def main(library: Path) -> None:
    for makefile in library.glob("config-*/Makefile"):
        text = re.sub(
            rf"(?m)^({_BUILD_ONLY})=.*", r"\1=", makefile.read_text()
        )
        makefile.write_text(portable(text))
    for data in library.glob("_sysconfigdata_*.py"):
        variables = runpy.run_path(str(data))["build_time_vars"]
        for name, value in variables.items():
            if re.fullmatch(_BUILD_ONLY, name):
                variables[name] = ""
            elif isinstance(value, str):
                variables[name] = portable(value)
        data.write_text(f"build_time_vars = {pprint.pformat(variables)}\n")
        for stale in library.glob(f"__pycache__/{data.stem}.*"):
            stale.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
