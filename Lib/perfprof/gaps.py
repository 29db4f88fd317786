"""Judge each sampled stack, and mark where frames are missing from it."""

import functools
import itertools
import os
import re
from collections import Counter

from . import symbols
from .profile import Frame, Kind, Stack, frame
from .script import MAX_DEPTH

# The command's name, whether a size limit was reached, and the frames
# that perf found, innermost first.
Sampled = tuple[str, bool, tuple[Frame, ...]]

EVAL_LOOP = "_PyEval_EvalFrameDefault"
_ENTRIES = re.compile(
    r"_start|main|__libc_start_(call_)?main(_impl)?|libc_start_main_stage2"
    r"|_dl_start(_user)?|_*clone3?|_*GI___clone3?|start_thread|thread_start"
    r"|Py_(Run|Bytes|)Main|pymain_main|pythread_wrapper|thread_run"
)
_GLIBC = re.compile(r"libc\.so\.6|libc-[\d.]+\.so|ld-linux.*|ld-[\d.]+\.so")

CUT_SHORT = frame(Kind.GAP, "[stack cut short]", "")
UNNAMED_PYTHON = frame(Kind.GAP, "[unnamed Python frames]", "")
STARTING = frame(Kind.GAP, "[interpreter start-up]", "")
OMITTED = frame(Kind.GAP, "[Python frames omitted]", "")
# The gaps that stand in the place of Python frames.
PYTHON_GAPS = (UNNAMED_PYTHON, STARTING, OMITTED)

_RUNTIME_GAPS = {
    frame(Kind.PYTHON, "<frames omitted>", ""): OMITTED,
    frame(Kind.PYTHON, "<unnamed>", ""): UNNAMED_PYTHON,
}
_UNKNOWN_CODE = "unknown code"
_FEW_FRAMES = 16
_FRAME_CARE = ("_PyEval_Frame", "_PyEvalFrame", "_PyFrame_", "_PyThreadState_")
_BEFORE_PROFILING = ("Py_InitializeFromConfig", "pymain_init")


def mark(
    sampled: dict[Sampled, int], dwarf: bool
) -> tuple[Counter[Stack], list[str]]:
    """Return the stacks with their gaps marked, and notes on the gaps."""
    relabelled = _find_interpreter({f for _, _, s in sampled for f in s})
    stacks: Counter[Stack] = Counter()
    gaps: Counter[Frame] = Counter()
    for (command, full, frames), count in sampled.items():
        # An unwinder that has lost its way goes on to make frames up.
        found = list(itertools.takewhile(_is_somewhere, frames))
        inward = [
            relabelled.get(f, f)
            for f in reversed(found)
            if f is not symbols.MADE_UP
        ]
        stack = _mark_unnamed(inward)
        if dwarf:
            full = full or len(frames) >= MAX_DEPTH
        else:  # a chain of false frame pointers can go round in a circle
            full = full and len(found) == len(frames)
        if not _is_whole(inward, dwarf):
            stack.insert(0, _why_incomplete(inward, full))
        elif not any(f.kind in (Kind.PYTHON, Kind.GAP) for f in stack):
            name = f"no Python code: {command}" if command else "exiting"
            stack.insert(0, frame(Kind.GAP, f"[{name}]", ""))
        stacks[tuple(stack)] += count
        for gap in {f for f in stack if f.kind is Kind.GAP}:
            gaps[gap] += count
    total = stacks.total()
    return stacks, [
        f"{count:,} of {total:,} samples ({count / total:.1%}) {advice}"
        for gap, count in gaps.most_common()
        if (advice := _advice(gap, dwarf))
    ]


@functools.cache
def is_entry(code: Frame) -> bool:
    """Say whether a function starts a program or a thread."""
    return code.kind is not Kind.PYTHON and bool(_ENTRIES.fullmatch(code.name))


def _find_interpreter(frames: set[Frame]) -> dict[Frame, Frame]:
    """Tell the interpreter's own functions from those of libraries."""
    binaries = {f.file for f in frames if f.name == EVAL_LOOP}
    return {
        f: frame(Kind.INTERPRETER, f.name, f.file)
        for f in frames
        if f.kind is Kind.LIBRARY and (f.file in binaries or _is_ours(f))
    }


def _is_ours(code: Frame) -> bool:
    return code.name.startswith("_PyPerf")


def _is_in_passing(callee: Frame) -> bool:
    return callee.kind is Kind.KERNEL or callee.name.startswith(_FRAME_CARE)


def _is_somewhere(code: Frame) -> bool:
    return code is not symbols.NOWHERE


def _mark_unnamed(inward: list[Frame]) -> list[Frame]:
    """Mark each eval loop that ran Python code without naming it."""
    stack: list[Frame] = []
    gap = UNNAMED_PYTHON
    named_any = False
    # The cut in a stack may have taken the names of its first loop.
    named = bool(inward) and inward[0].name in (symbols.TRAMPOLINE, EVAL_LOOP)
    for current, callee in itertools.pairwise([*inward, symbols.NOWHERE]):
        if current.kind is Kind.PYTHON:
            named = named_any = True
        elif current.name == EVAL_LOOP:
            # A loop has no name yet, or none any more, while it is being
            # entered or left, or is handing its frames over to another.
            if named_any and stack[-1].name == symbols.TRAMPOLINE:
                named |= callee is symbols.NOWHERE or _is_in_passing(callee)
            named |= _is_ours(callee) or callee.kind is Kind.PYTHON
            if not named:
                stack.append(gap)
            named = False
        elif current.name in _BEFORE_PROFILING:
            gap = STARTING
        stack.append(_RUNTIME_GAPS.get(current, current))
    return stack


def _is_whole(inward: list[Frame], dwarf: bool) -> bool:
    if not inward:
        return False
    outermost = inward[0]
    if outermost.kind is Kind.KERNEL:
        return True
    if any(map(is_entry, inward)):
        return True
    # glibc has rules for all its code, but may lack symbols for its entries.
    return (
        dwarf
        and len(inward) > 1
        and outermost is symbols.unnamed_frame(outermost.file)
        and bool(_GLIBC.fullmatch(os.path.basename(outermost.file)))
    )


def _why_incomplete(inward: list[Frame], full: bool) -> Frame:
    outermost = inward[0] if inward else symbols.NOWHERE
    # A library can also be at fault in a stack that is too large to copy,
    # so the limit takes the blame only if the unwinder was on its way.
    native = [f for f in inward if f.kind is not Kind.KERNEL]
    on_its_way = (
        outermost.kind is not Kind.LIBRARY
        or len(native) > _FEW_FRAMES
        or any(f.file != outermost.file for f in native)
    )
    if full and on_its_way and outermost is not symbols.NAMELESS:
        return CUT_SHORT
    library = os.path.basename(outermost.file) or _UNKNOWN_CODE
    return frame(Kind.GAP, f"[callers lost in {library}]", library)


def _advice(gap: Frame, dwarf: bool) -> str | None:
    if gap is CUT_SHORT:
        return "were too deep and lack their outermost callers. " + (
            "Raise --stack-size, to at most 64K (with plain perf, "
            "--call-graph dwarf,65528)."
            if dwarf
            else "Use DWARF mode, or raise kernel.perf_event_max_stack."
        )
    if gap is OMITTED:
        return "lack Python frames for which the thread's stack had no room."
    if gap is UNNAMED_PYTHON:
        return (
            "have Python frames without names: profiling was off when they "
            "were entered, or the process's /tmp/perf-PID.map is gone."
        )
    if not gap.file:
        return None
    lost = f"lost their callers in {gap.file}"
    if gap.file == _UNKNOWN_CODE:
        return f"{lost}."
    if gap.file == symbols.NAMELESS.file:
        return f"{lost}. If it is Python, its /tmp/perf-PID.map is gone."
    if dwarf:
        return (
            f"{lost}, which has no unwinding tables, has changed on disk, "
            "or uses more stack than --stack-size."
        )
    return f"{lost}, which lacks frame pointers. Use DWARF mode."
