"""The programs and libraries that processes have mapped."""

import functools
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO

from ..host import procfs
from ..host.native import native
from ..host.procfs import Mapping
from ..model.frames import EVAL_LOOP, Frame, Kind
from ..model.views import is_entry
from .files import Root, open_regular
from .names import python_frame

_VDSO = "[vdso]"
_INTERPRETER = re.compile(r"(lib)?python[\d.]*[dt]*(\.so.*)?")
# What is added to the name of a copy or a piece of a function.
_CLONE = re.compile(
    r"(\.(cold|lines|llvm|lto_priv|isra|constprop|part|localalias)(\.\d+)?)+$"
    r"|@.*"
)
_PARAMETERS = re.compile(r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)( const)?$")


class MappedFile:
    """One binary. It is read when it is first needed, and only if the file
    that can be reached is still the one that was mapped."""

    def __init__(self, mapping: Mapping, root: Root, is_live: bool) -> None:
        self.path = mapping.path.removesuffix(procfs.DELETED)
        self.is_missing = False
        self._mapping = mapping
        self._root = root
        self._is_live = is_live
        self._seen_at = time.time()
        self._binary: native.Binary | None = None
        self._is_read = False

    @property
    def may_be_python(self) -> bool:
        return bool(_INTERPRETER.fullmatch(os.path.basename(self.path)))

    def is_outdated(self, root: Root) -> bool:
        """Say whether a new mapping of this inode may be of other content."""
        try:
            changed = os.stat(root.prefix + self.path).st_ctime
        except (OSError, ValueError):
            return False
        return self._seen_at < changed <= time.time()

    def binary(self, pid: int) -> native.Binary | None:
        if not self._is_read:
            self._is_read = True
            for file in self._candidates(pid):
                with file, suppress(ValueError):
                    self._binary = self._read(file)
                    break
            self.is_missing = self._binary is None
        return self._binary

    def control_offset(self, pid: int) -> int | None:
        binary = self.binary(pid)
        return binary.control_offset() if binary else None

    def describe(self, pid: int, offset: int) -> tuple[Frame, int]:
        binary = self.binary(pid)
        name = binary.function_at(offset) if binary else None
        if name is None:
            library = os.path.basename(self.path).strip("[]")
            return Frame(
                Kind.LIBRARY, f"[{library}]", self.path
            ), native.CODE_NAMELESS
        # `perf inject` makes a binary of each stub.
        if name.startswith("py::"):
            return python_frame(name)
        name = _readable(name)
        is_python = self.may_be_python or self.control_offset(pid) is not None
        is_ours = name.startswith("_PyPerf") or (
            is_python and name == "link_and_call"
        )
        kind = Kind.INTERPRETER if is_python or is_ours else Kind.LIBRARY
        frame = Frame(kind, name, self.path)
        flags = native.CODE_RUNTIME if is_ours else 0
        flags |= native.CODE_EVAL_LOOP if name == EVAL_LOOP else 0
        return frame, flags | (native.CODE_ENTRY if is_entry(frame) else 0)

    def _candidates(self, pid: int) -> Iterator[BinaryIO]:
        mapping = self._mapping
        if self.path == _VDSO:
            yield from _own_vdso()
        # Such as [vsyscall], the only mapping in the middle of an exec.
        if self.path.startswith("["):
            return
        paths = [self._root.prefix + self.path, self.path]
        if self._is_live:
            paths.append(
                f"/proc/{pid}/map_files/{mapping.start:x}-{mapping.end:x}"
            )
            paths.append(f"/proc/{pid}/exe")
        if mapping.build_id:
            paths.append(_by_build_id("~/.debug", mapping.build_id) + "/elf")
        for path in paths:
            if file := open_regular(os.path.expanduser(path)):
                if mapping.build_id or self._is_same_file(
                    os.fstat(file.fileno())
                ):
                    yield file
                file.close()

    def _is_same_file(self, status: os.stat_result) -> bool:
        # An overlay file system may change the device and the upper bits.
        inode = self._mapping.inode
        is_same = not inode or (status.st_ino ^ inode) & 0xFFFFFFFF == 0
        was_rewritten = self._seen_at < status.st_mtime <= time.time()
        return is_same and not (self._is_live and was_rewritten)

    def _read(self, file: BinaryIO) -> native.Binary:
        binary = native.Binary(file.fileno())
        build_id = binary.build_id()
        wanted = self._mapping.build_id
        if wanted and wanted.rstrip(b"\0") != build_id[:20].rstrip(b"\0"):
            raise ValueError("another build")
        binary.read_symbols(file)
        for path in self._debug_paths(binary) if build_id else ():
            if debug := open_regular(path):
                with debug, suppress(ValueError):
                    if native.Binary(debug.fileno()).build_id() == build_id:
                        binary.read_symbols(debug)
                        break
        return binary

    def _debug_paths(self, binary: native.Binary) -> Iterator[str]:
        folder = os.path.dirname(self.path)
        link = os.path.basename(binary.debug_link())
        for prefix in dict.fromkeys([self._root.prefix, ""]):
            debug = f"{prefix}/usr/lib/debug"
            yield _by_build_id(debug, binary.build_id()) + ".debug"
            if link:
                yield f"{prefix}{folder}/{link}"
                yield f"{prefix}{folder}/.debug/{link}"
                yield f"{debug}{folder}/{link}"


def _by_build_id(folder: str, build_id: bytes) -> str:
    return f"{folder}/.build-id/{build_id[:1].hex()}/{build_id[1:].hex()}"


def _own_vdso() -> Iterator[BinaryIO]:
    """The kernel maps the same one into every process."""
    for mapping in procfs.mappings("self"):
        if mapping.path == _VDSO:
            with open("/proc/self/mem", "rb", buffering=0) as memory:
                size = mapping.end - mapping.start
                image = os.pread(memory.fileno(), size, mapping.start)
            with open(os.memfd_create("vdso"), "w+b", buffering=0) as file:
                file.write(image)
                yield file


@functools.lru_cache(maxsize=4096)
def _readable(symbol: str) -> str:
    name = _CLONE.sub("", symbol) or symbol
    if name.startswith("_Z") and (demangle := _demangler()):
        return _PARAMETERS.sub("", demangle(name)) or name
    return name


@functools.cache
def _demangler() -> Callable[[str], str] | None:
    """A machine that runs C++ has its runtime library, which can demangle."""
    import ctypes

    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return None
    function = library["__cxa_demangle"]
    function.restype = ctypes.c_void_p

    def demangle(name: str) -> str:
        address = function(name.encode(), None, None, None)
        if not address:
            return name
        text = ctypes.string_at(address).decode(errors="replace")
        library.free(ctypes.c_void_p(address))
        return text

    return demangle
