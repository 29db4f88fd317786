"""One program in one process, from its fork or exec to the next."""

from mmap import PROT_EXEC, PROT_READ

from . import arena, symbols, trampoline
from .events import Mapping
from .names import Names
from .profile import Frame, Kind, frame


class Process(dict[bytes, Frame]):
    """Its mappings, and a cache from perf's lines to its frames."""

    def __init__(self, alias: int, reader: symbols.Symbols) -> None:
        # The ID by which `perf script` knows it.
        self.alias = alias
        self.command = ""
        self.threads: set[int] = set()
        self.arena: arena.Arena | None = None
        self._reader = reader
        self._binaries: list[Mapping] = []
        self._generated: dict[tuple[int, int], Names] = {}
        # Mappings that may turn out to be the arena, once they are named.
        self.candidates: list[Mapping] = []

    def inherit(self, parent: "Process") -> None:
        self.command = parent.command
        self.arena = parent.arena
        self._binaries = parent._binaries.copy()
        self._generated = parent._generated.copy()
        self.candidates = parent.candidates.copy()

    def add_binary(self, mapping: Mapping) -> None:
        if mapping.protection & PROT_EXEC:
            self._binaries.append(mapping)

    def add_generated(self, mapping: Mapping, names: Names) -> None:
        # A forked child maps the arena afresh when it has its own names.
        self._generated.pop((mapping.start, mapping.end), None)
        self._generated[mapping.start, mapping.end] = names
        if not self.arena and mapping.protection == PROT_READ | PROT_EXEC:
            self.candidates.append(mapping)

    def find_arena(self) -> arena.Arena | None:
        for mapping in self.candidates:
            span = (mapping.start, mapping.end)
            if self._generated[span].has_python(*span):
                self.candidates = []
                if address := self._find_trampoline():
                    self.arena = arena.Arena(mapping.start, address)
                break
        return self.arena

    def _find_trampoline(self) -> int | None:
        for file in self._binaries:
            place = (file.start, file.end, file.offset)
            if address := trampoline.find(file.path, *place):
                return address
        return None

    def __missing__(self, line: bytes) -> Frame:
        found = self._reader.parse(line, self._generated_frame)
        if found is not symbols.NOWHERE:
            self[line] = found
        return found

    def _generated_frame(self, address: int, in_arena_file: bool) -> Frame:
        if in_arena_file and self.arena:
            if address < arena.PAGE_SIZE:
                return frame(Kind.INTERPRETER, symbols.TRAMPOLINE, "")
            address += self.arena.base
        for (start, end), names in reversed(self._generated.items()):
            if start <= address < end:
                return symbols.generated_frame(names.find(address))
        return symbols.NAMELESS
