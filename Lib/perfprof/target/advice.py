"""A profile's notes: what is missing from it, why, and what would help."""

import os

from ..host.permissions import LARGEST_STACK_SIZE
from ..model import frames, gaps
from ..model.frames import Frame, Kind
from ..model.profile import Profile, State
from .collector import Collector


def notes(
    profile: Profile,
    collector: Collector,
    stack_size: int,
    more: dict[Frame, str],
) -> list[str]:
    """`stack_size` is 0 for frame pointers. `more` adds or replaces advice."""
    if not stack_size:
        cut = "Use DWARF mode, or raise kernel.perf_event_max_stack."
    elif stack_size < LARGEST_STACK_SIZE:
        cut = (
            "Raise --stack-size, to at most 64K (with plain perf, "
            "--call-graph dwarf,65528)."
        )
    else:
        cut = "The kernel copies no more than 64K of a stack."
    advice = {
        frames.CUT_SHORT: "is too deep and lacks its outermost callers. "
        + cut,
        frames.OMITTED: "lacks Python frames for which the thread's stack had "
        "no room, or the earliest creators of a task.",
        frames.UNNAMED: "has Python frames without names: profiling was off "
        "when they were entered, or the process's /tmp/perf-PID.map is gone.",
        frames.STOCK_PYTHON: "is of a stock Python, which shows native frames "
        "only. Run the program on this Python to see its functions.",
    }
    missing = collector.processes.missing_binaries()
    for path in missing:
        name = os.path.basename(path)
        gone = f"{path}, which was deleted or replaced, or cannot be read."
        advice[Frame(Kind.GAP, f"[callers lost in {name}]", name)] = (
            f"lost its callers in {gone}"
        )
    lost = "lost its callers in {}, which " + (
        "has no unwinding tables."
        if stack_size
        else "lacks frame pointers. Use DWARF mode."
    )
    unknown = Frame(Kind.GAP, "[callers lost in unknown code]", "unknown code")
    advice[unknown] = "lost its callers in generated or unmapped code."
    found = gaps.notes(profile, advice | more, lost)
    found += _on_missing_names(profile, set(missing))
    if collector.lost:
        found.append(
            f"The kernel dropped {collector.lost:,} events because the "
            "profiler fell behind or was suspended. If it fell behind, sample "
            "less often (-F)."
        )
    return found


def _on_missing_names(profile: Profile, missing: set[str]) -> list[str]:
    files = {
        number: frame.file
        for number, frame in enumerate(profile.frames)
        if frame.kind is Kind.LIBRARY and frame.file in missing
    }
    weights = dict.fromkeys(files.values(), 0)
    for entry in profile.entries if files else ():
        for file in {
            files[n] for n in files.keys() & profile.paths[entry.path]
        }:
            weights[file] += entry.weight
    return [
        f"{file} was deleted or replaced, or cannot be read, so its functions "
        "have no names."
        for file, weight in weights.items()
        if weight > profile.weight(*State) / 100
    ]
