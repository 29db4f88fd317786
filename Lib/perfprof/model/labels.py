"""Names for frames, which stay text whatever they contain."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from .frames import Frame, Kind

# These join or tag emoji, and shape the letters of some scripts.
_JOINERS = re.compile("[\u200c\u200d\U000e0020-\U000e007f]")
_IMPORT_ROOT = re.compile(r".*/(?:(?:site|dist)-packages|python3\.\d+t?|Lib)/")


def printable(text: str) -> str:
    """Escape whatever would act on a terminal, break a line or reorder it."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if _is_control(c) else c for c in text)


def _is_control(character: str) -> bool:
    kinds = "Cc", "Cf", "Cs", "Zl", "Zp"
    return unicodedata.category(character) in kinds and not _JOINERS.match(
        character
    )


def import_path(file: str) -> str:
    """A source file's path from the folder where `import` would find it."""
    if root := _IMPORT_ROOT.match(file):
        return file[root.end() :]
    folder = os.path.dirname(file)
    while os.path.isfile(os.path.join(folder, "__init__.py")):
        if folder == (folder := os.path.dirname(folder)):
            break
    return file[len(folder) :].lstrip("/") if file.startswith("/") else file


class Labels:
    """Gives each function of one profile a label that no other has."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._starts: dict[tuple[str, str], set[int]] = defaultdict(set)
        for frame in frames:
            if frame.kind is Kind.PYTHON:
                starts = self._starts[frame.name, frame.file]
                if frame.first_line:
                    starts.add(frame.first_line)
        short = {
            file: import_path(file) for file in {f for _, f in self._starts}
        }
        uses = Counter(short.values())
        self._short = {f: s if uses[s] == 1 else f for f, s in short.items()}

    def function(self, frame: Frame) -> Frame:
        """The frame without its running line."""
        if frame.kind is not Kind.PYTHON:
            return frame
        starts = self._starts[frame.name, frame.file]
        # Frames from before lines were on do not know where they start.
        first_line = min(starts) if len(starts) == 1 else frame.first_line
        return Frame(frame.kind, frame.name, frame.file, first_line)

    def short_path(self, file: str) -> str:
        return self._short.get(file, file)

    def label(self, frame: Frame, *, short: bool = False) -> str:
        name, file = frame.name, frame.file
        if frame.kind is Kind.PYTHON:
            if short:
                file = self.short_path(file)
            if frame.line:
                file += f":{frame.line}"
            elif frame.first_line and len(self._starts[name, frame.file]) > 1:
                name += f":{frame.first_line}"
        elif frame.kind is Kind.LIBRARY and not name.startswith("["):
            file = os.path.basename(file)
        else:
            file = ""
        return printable(f"{name} ({file})" if file else name)
