"""The source text of sampled functions, and of nothing else."""

import ast
import importlib.util
import warnings
from collections import defaultdict

from ..model.frames import Frame, Kind
from ..model.labels import printable
from ..model.profile import Profile
from ..target.sources import digest, read_source

_LONGEST_LINE = 400
_MOST_FILES = 500
_DEFINITIONS = (
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.Lambda,
    ast.GeneratorExp,
)


def excerpts(profile: Profile) -> dict[Frame, dict[int, str] | None]:
    """Map functions to their lines' text, or to None if it has changed.

    A process can claim any file as its source, so only Python source counts.
    """
    sampled: dict[str, dict[Frame, set[int]]] = defaultdict(
        lambda: defaultdict(set)
    )
    for frame in profile.frames:
        if (
            frame.kind is Kind.PYTHON
            and frame.line
            and frame.file.startswith("/")
        ):
            sampled[frame.file][frame._replace(line=0)].add(frame.line)
    found: dict[Frame, dict[int, str] | None] = {}
    for file, functions in list(sampled.items())[:_MOST_FILES]:
        content = profile.sources.get(file) or read_source(file)
        if content is not None and digest(content) != profile.digests.get(
            file
        ):
            found |= dict.fromkeys(functions)
        elif content is not None:
            found |= _cut_out(content, functions, file)
    return found


def _cut_out(
    content: bytes, functions: dict[Frame, set[int]], file: str
) -> dict[Frame, dict[int, str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
        text = importlib.util.decode_source(content).split("\n")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    ends = {}
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS):
            first = min(
                n.lineno for n in [node, *getattr(node, "decorator_list", ())]
            )
            ends[first, getattr(node, "name", "")] = node.end_lineno or first
    # A file of settings, say, can parse too.
    if not ends and not file.endswith(".py"):
        return {}
    found = {}
    for function, lines in functions.items():
        name = function.name.rpartition(".")[2]
        key = function.first_line, "" if name.startswith("<") else name
        # Of a module or a class, only the lines that were sampled.
        if key in ends and name != "<module>":
            lines = set(range(function.first_line, ends[key] + 1))
        found[function] = {
            number: printable(text[number - 1].expandtabs()[:_LONGEST_LINE])
            for number in sorted(lines)
            if 0 < number <= len(text)
        }
    return found
