"""Upstream's perf tests, kept under names that ours do not replace."""

import re
from pathlib import Path

from . import pins, unpatched
from .files import cached, fingerprint

# The assertions that the fork fails on purpose. The rest of each test runs.
_DELIBERATE_DIFFERENCES = (
    # A forked child's map names its parent's functions, since their frames
    # are on the child's stack.
    r'self\.assertNotIn\(f"py::(foo|bar|baz):.*, child_perf_file_contents\)',
)


def set_aside(files: dict[str, Path]) -> None:
    """Rename the tests among `files`, which maps names to their origins."""
    if maps := files.pop("Lib/test/test_perfmaps.py", None):
        files["Lib/test/test_upstream_perfmaps.py"] = maps
    name = "Lib/test/test_perf_profiler.py"
    # A base that has no perf support borrows the default base's test.
    origin = files.pop(name, unpatched.folder(pins.DEFAULT_BASE) / name)
    if origin.exists():
        files["Lib/test/test_upstream_perf_profiler.py"] = _adapted(origin)


def _adapted(test: Path) -> Path:
    text = re.sub("|".join(_DELIBERATE_DIFFERENCES), "pass", test.read_text())

    def write(folder: Path) -> None:
        (folder / test.name).write_text(text)

    return cached(f"tests/{fingerprint(text)}", write) / test.name
