"""Turn the lines that `perf script` prints for a stack into frames."""

import os
import re
from collections.abc import Callable

from . import procfs
from .names import PYTHON_PREFIX
from .profile import Frame, Kind, frame

# An address in no mapping: whatever led there was not a real frame.
NOWHERE = frame(Kind.LIBRARY, "[unknown]", "")
# Generated code, such as a Python function, that no map has a name for.
NAMELESS = frame(Kind.LIBRARY, "[generated code]", "generated code")
# The frame that epilogue.add_leaf() adds.
MADE_UP = frame(Kind.LIBRARY, "[made up]", "")
TRAMPOLINE = "_PyPerf_Trampoline"

_KERNEL_START = 0xFFFF << 48
_LINE = re.compile(r"\s*([\da-f]+) (.*)\)", re.S)
_NO_SYMBOL = "[unknown]"
_PERF_MAP = re.compile(r"/tmp/perf-\d+\.map")
# What compilers and linkers append to the name of a function or its parts.
_SUFFIX = re.compile(
    r"(\.(cold|part|isra|constprop|lto_priv|llvm|localalias)(\.\d+)?)+$"
    r"|@@?[A-Z].*$"
)


def generated_frame(name: str | None) -> Frame:
    if name is None:
        return NAMELESS
    if not name.startswith(PYTHON_PREFIX):
        return frame(Kind.LIBRARY, name, NAMELESS.file)
    function, _, file = name.removeprefix(PYTHON_PREFIX).partition(":")
    return frame(Kind.PYTHON, function, file)


def unnamed_frame(file: str) -> Frame:
    """Stand for all the functions of a binary that have no symbol."""
    name = os.path.basename(file).strip("[]")
    return frame(Kind.LIBRARY, f"[{name}]", file)


class Symbols:
    """Reads lines of the form `ADDRESS SYMBOL (BINARY)`."""

    def __init__(self, arena_file: str, leaf_file: str) -> None:
        self._arena_file = arena_file
        self._leaf_file = leaf_file
        self._binaries: dict[str, str] = {}

    def add_binary(self, path: str, original: str) -> None:
        """Note the path that perf was given in place of `original`."""
        self._binaries[path] = original.removesuffix(procfs.DELETED)

    def parse(
        self, line: bytes, generated: Callable[[int, bool], Frame]
    ) -> Frame:
        """Return a line's frame.

        `generated` names code that has no binary, given its address and
        whether perf found it in the arena's file.
        """
        match = _LINE.fullmatch(os.fsdecode(line))
        if not match:
            return NOWHERE
        address = int(match[1], 16)
        symbol, binary = self._split(match[2])
        if binary == self._leaf_file:
            return MADE_UP
        if binary == self._arena_file or _PERF_MAP.fullmatch(binary):
            return generated(address, binary == self._arena_file)
        if symbol.startswith(PYTHON_PREFIX):  # from `perf inject --jit`
            return generated_frame(symbol)
        symbol = _SUFFIX.sub("", symbol)
        if binary in self._binaries:
            if symbol == _NO_SYMBOL:
                return unnamed_frame(self._binaries[binary])
            return frame(Kind.LIBRARY, symbol, self._binaries[binary])
        if binary == _NO_SYMBOL and (
            address < _KERNEL_START or address == (1 << 64) - 1
        ):
            return NOWHERE
        name = "[kernel]" if symbol == _NO_SYMBOL else symbol
        return frame(Kind.KERNEL, name, "kernel")

    def _split(self, text: str) -> tuple[str, str]:
        """Split at the right parenthesis: both halves may hold others."""
        at = len(text)
        while (at := text.rfind(" (", 0, at)) >= 0:
            if text[at + 2 :] in self._binaries:
                return text[:at], text[at + 2 :]
        symbol, _, binary = text.rpartition(" (")
        return symbol, binary
