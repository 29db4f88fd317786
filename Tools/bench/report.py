"""Print a run as two tables: the workloads, then the targets."""

import math
from collections.abc import Iterator

from . import goals
from .catalog import GENERAL
from .results import Result, Run, geomean
from .sides import Side

COLUMNS = {
    "on/conda": (Side.PERF, Side.STOCK_CONDA),
    "on/Debian": (Side.PERF, Side.STOCK_DEBIAN),
    "on/off": goals.BACKENDS[0],
    "perf_jit": goals.BACKENDS[1],
    "lines": (Side.LINES, Side.OFF),
    "upstream": goals.UPSTREAM,
    "A/A": goals.CONTROL,
    "off/base": (Side.OFF, Side.BASE),
    "fp/no fp": (Side.BASE, Side.NO_FRAME_POINTERS),
}
VERDICTS = {True: "met", False: "MISSED", None: ""}


def cell(value: float, format: str = "{:.3f}") -> str:
    return "-" if math.isnan(value) else format.format(value)


def layout(table: list[list[str]]) -> Iterator[str]:
    """Align the first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for title, *cells in table:
        right = map(str.rjust, cells, widths[1:])
        yield "  ".join([title.ljust(widths[0]), *right]).rstrip()


def workload_table(run: Run) -> list[list[str]]:
    ran = {side for r in run.of_kind(*GENERAL) for side in r.rounds[0]}
    columns = {k: pair for k, pair in COLUMNS.items() if ran.issuperset(pair)}

    def ratios(results: list[Result]) -> list[str]:
        return [cell(geomean(results, *pair)) for pair in columns.values()]

    table = [["CPU time", "kind", "off, ms", *columns]]
    for result in run.of_kind(*GENERAL):
        off = cell(1e3 * result.cost(Side.OFF), "{:.2f}")
        table.append([result.name, result.kind, off, *ratios([result])])
    for kind in GENERAL:
        if results := run.of_kind(kind):
            table.append(["geomean", kind, "", *ratios(results)])
    table.append(["geomean", "all", "", *ratios(run.of_kind(*GENERAL))])
    return table


def target_table(run: Run) -> list[list[str]]:
    table = [["Path", "perf", "perf_jit", "upstream", "A/A", "target", ""]]
    upstream_ran = "upstream" in run.setup
    for row in goals.rows(run):
        ours = [cell(figure, row.format) for figure in row.ours]
        upstream = cell(row.upstream, row.format)
        if len(ours) == 1:
            ours.append("")
        elif upstream_ran and math.isnan(row.upstream):
            upstream = "fails"
        target = cell(
            row.limit, (">= " if row.at_least else "<= ") + row.format
        )
        control = cell(row.control, row.format)
        table.append(
            [row.title, *ours, upstream, control, target, VERDICTS[row.met]]
        )
    return table


def render(run: Run) -> str:
    lines = [f"{name}: {value}" for name, value in run.setup.items()]
    if run.of_kind(*GENERAL):
        lines += ["", *layout(workload_table(run))]
    lines += ["", *layout(target_table(run))]
    return "\n".join(lines)
