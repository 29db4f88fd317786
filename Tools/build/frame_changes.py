"""Check that each place where the eval loop changes frames has its hook."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from .host import BuildError

# The compiler sees generated_cases.c.h, not the bytecodes.c that it is from.
_FILES = "ceval.c", "ceval_macros.h", "generated_cases.c.h"
# The loop's own `frame` moves. Where only the thread's does, a loop is
# entered or left, and the trampoline sees to that.
_CHANGE = re.compile(r"\bframe = \S+current_frame = |current_frame = frame = ")
_HOOK = re.compile(r"_PyPerf_(CALLED|RETURNED)\(")
_HOOKED_LABEL = re.compile(rf"start_frame:\s+{_HOOK.pattern}")
_REACH = 3  # lines after a change


def check(files: Mapping[str, Path]) -> None:
    """`files` maps the names in the source tree to their origins."""
    missing = [
        f"{name}:{line}"
        for name in (f"Python/{name}" for name in _FILES)
        if name in files
        for line in unhooked(files[name].read_text())
    ]
    if missing:
        raise BuildError(
            f"the current frame changes without a hook at {', '.join(missing)}"
            ", so profilers would see wrong stacks. Add the hook "
            "as Doc/maintaining.md describes, or build a release that "
            "Doc/building.md lists as tested."
        )


def unhooked(source: str) -> Iterator[int]:
    """The numbers of the lines that change the frame, and tell nobody."""
    lines = source.splitlines()
    label_has_hook = _HOOKED_LABEL.search(source)
    for index, line in enumerate(lines):
        if _CHANGE.search(line):
            after = " ".join(lines[index + 1 : index + 1 + _REACH])
            jumps_to_hook = label_has_hook and "goto start_frame" in after
            if not _HOOK.search(after) and not jumps_to_hook:
                yield index + 1
