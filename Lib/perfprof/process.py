"""One program in one process, from its fork or exec to the next."""

from mmap import PROT_EXEC, PROT_READ

from . import arena, symbols, trampoline
from .events import Mapping
from .names import Names
from .profile import Frame, Kind, frame


class Process:
    """Its mappings, which give meaning to the lines that perf prints."""

    def __init__(self, alias: int, reader: symbols.Symbols) -> None:
        # The ID by which `perf script` knows it.
        self.alias = alias
        self.command = ""
        self.threads: set[int] = set()
        self.arena: arena.Arena | None = None
        self._reader = reader
        self._frames: dict[bytes, Frame] = {}
        self._binaries: list[Mapping] = []
        # Ranges of generated code, oldest first, and who names each.
        self._generated: dict[tuple[int, int, Names], None] = {}
        # Mappings that may turn out to be the arena, once they are named.
        self.candidates: list[tuple[int, int, Names]] = []

    def inherit(self, parent: "Process") -> None:
        self.command = parent.command
        self.arena = parent.arena
        self._binaries = parent._binaries.copy()
        self._generated = parent._generated.copy()
        self.candidates = parent.candidates.copy()

    def add_binary(self, mapping: Mapping) -> None:
        self._binaries.append(mapping)

    def add_generated(self, mapping: Mapping, names: Names) -> None:
        code = (mapping.start, mapping.end, names)
        self._generated[code] = None
        if not self.arena and mapping.protection == PROT_READ | PROT_EXEC:
            self.candidates.append(code)

    def find_arena(self) -> arena.Arena | None:
        for start, end, names in self.candidates:
            if names.has_python(start, end):
                self.candidates = []
                found = filter(None, map(trampoline.find, self._binaries))
                if address := next(found, None):
                    self.arena = arena.Arena(start, address)
                break
        return self.arena

    def frame(self, line: bytes) -> Frame:
        found = self._frames.get(line)
        if found is None:
            found = self._reader.parse(line, self._generated_frame)
            if found is not symbols.NOWHERE:
                self._frames[line] = found
        return found

    def frames(self, lines: bytes) -> tuple[Frame, ...]:
        return tuple(map(self.frame, lines.split(b"\n")))

    def _generated_frame(self, address: int, in_arena_file: bool) -> Frame:
        if in_arena_file and self.arena:
            # perf 6.1 prints an offset in the file, and 6.12 an address.
            offset = address % self.arena.base
            if offset < arena.STUBS:
                return frame(Kind.INTERPRETER, symbols.TRAMPOLINE, "")
            address = self.arena.base + offset
        for start, end, names in reversed(self._generated):
            if start <= address < end:
                name = names.find(address)
                # A forked child maps the arena afresh, and only then copies
                # its parent's names.
                if name is not None or not names.growing:
                    return symbols.generated_frame(name)
        return symbols.NAMELESS
