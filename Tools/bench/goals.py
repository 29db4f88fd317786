"""The project's speed targets, and how a run compares with them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from .catalog import BENCHMARKS, GENERAL, Kind
from .results import Result, Run, geomean
from .sides import Side

# What each column of the table compares: a side and its reference.
BACKENDS = ((Side.PERF, Side.OFF), (Side.PERF_JIT, Side.OFF))
UPSTREAM = (Side.UPSTREAM_PERF, Side.UPSTREAM_OFF)
CONTROL = (Side.CONTROL, Side.OFF)

Figure = Callable[[Side, Side], float]

# Rows whose target is half of what upstream adds: title, scale and format.
HALF_OF_UPSTREAM = {
    "sort_key": ("entry from C: sort key", 1e9, "{:+.2f} ns"),
    "map": ("entry from C: map", 1e9, "{:+.2f} ns"),
    "resume": ("entry from C: generator", 1e9, "{:+.2f} ns"),
    "first_call": ("naming a new function", 1e6, "{:+.2f} us"),
    "startup": ("start-up with 500 modules", 1e3, "{:+.2f} ms"),
    "memory": ("memory per named function", 1.0, "{:+.1f} B"),
}
DEPTH_TITLES = {
    "regrowth": "block growth on each entry",
    "boundary": "hot loops at block boundaries",
    "deep_swings": "swings at depth 20,000",
    "recursion": "recursion 100,000 deep",
}


@dataclass(frozen=True)
class Row:
    title: str
    format: str
    ours: tuple[float, ...]  # one figure for each backend, or one in all
    upstream: float
    control: float
    limit: float  # NaN if there is no target, or its reference did not run
    at_least: bool = False

    @property
    def met(self) -> bool | None:
        if any(map(math.isnan, [self.limit, *self.ours])):
            return None
        if self.at_least:
            return all(figure >= self.limit for figure in self.ours)
        return all(figure <= self.limit for figure in self.ours)


def compare(
    title: str,
    figure: Figure,
    limit: float,
    format: str = "{:.3f}",
    at_least: bool = False,
) -> Row:
    ours = tuple(figure(*pair) for pair in BACKENDS)
    upstream, control = figure(*UPSTREAM), figure(*CONTROL)
    return Row(title, format, ours, upstream, control, limit, at_least)


def single(title: str, figure: Figure, a: Side, b: Side, limit: float) -> Row:
    control = figure(*CONTROL)
    return Row(title, "{:.3f}", (figure(a, b),), math.nan, control, limit)


def general_rows(run: Run) -> Iterator[Row]:
    def limit(target: float, *kinds: Kind) -> float:
        """A target for a set of workloads says nothing about a part of it."""
        expected = sum(benchmark.kind in kinds for benchmark in BENCHMARKS)
        return target if len(run.of_kind(*kinds)) == expected else math.nan

    if not (general := run.of_kind(*GENERAL)):
        return
    mean = partial(geomean, general)
    stock = run.faster_stock()

    def worst(side: Side, reference: Side) -> float:
        return max(result.ratio(side, reference) for result in general)

    for name, figure, target in ("geomean", mean, 1.0), ("worst", worst, 1.1):
        yield Row(
            f"on/stock, {name}",
            "{:.3f}",
            tuple(figure(side, stock) for side, _ in BACKENDS),
            figure(Side.UPSTREAM_PERF, stock),
            figure(*CONTROL),
            limit(target, *GENERAL),
        )
    yield compare("on/off, geomean", mean, limit(1.015, *GENERAL))
    if realistic := run.of_kind(Kind.REALISTIC):
        yield compare(
            "on/off, worst realistic",
            lambda a, b: max(result.ratio(a, b) for result in realistic),
            limit(1.05, Kind.REALISTIC),
        )
    if Side.LINES in general[0].rounds[0]:
        title = "lines/off, geomean"
        yield single(title, mean, Side.LINES, Side.OFF, limit(1.035, *GENERAL))
    if Side.MONITORING in general[0].rounds[0]:
        title = "sys.monitoring's lines/off"
        yield single(title, mean, Side.MONITORING, Side.OFF, math.nan)
    title = "off/unpatched, geomean"
    if Side.BASE in general[0].rounds[0]:
        yield single(title, mean, Side.OFF, Side.BASE, limit(1.005, *GENERAL))
    if Side.NO_FRAME_POINTERS in general[0].rounds[0]:
        title = "frame pointers, geomean"
        yield single(title, mean, Side.BASE, Side.NO_FRAME_POINTERS, math.nan)


def path_rows(result: Result) -> Iterator[Row]:
    def added(scale: float) -> Figure:
        return lambda a, b: scale * result.added(a, b)

    def throughput(side: Side, reference: Side) -> float:
        return result.ratio(reference, side)

    if result.name in HALF_OF_UPSTREAM:
        title, scale, format = HALF_OF_UPSTREAM[result.name]
        figure = added(scale)
        yield compare(title, figure, figure(*UPSTREAM) / 2, format)
    elif result.name in DEPTH_TITLES:
        yield compare(DEPTH_TITLES[result.name], result.ratio, 1.10)
    elif result.kind is Kind.TASKS:
        title = f"tasks/on, {result.name}"
        yield single(title, result.ratio, Side.TASKS, Side.PERF, 1.03)
    elif result.name == "fork":
        yield compare("fork with 10,000 names", added(1e3), 1.0, "{:+.2f} ms")
    elif result.name == "http":
        title = "HTTP throughput under perf"
        yield compare(title, throughput, 0.97, at_least=True)
        title = "  the same with profiling off"
        yield single(title, throughput, Side.SAMPLED_OFF, Side.OFF, math.nan)


def rows(run: Run) -> Iterator[Row]:
    yield from general_rows(run)
    for result in run.results:
        yield from path_rows(result)
