"""Draw each workload's CPU time beyond stock's, ours beside upstream's."""

import math
from html import escape

from .catalog import GENERAL
from .errors import BenchError
from .results import Run, geomean
from .sides import Side

SERIES = [
    ("-X perf", "#1f6fb2", Side.PERF),
    ("-X perf_jit", "#6fb7e0", Side.PERF_JIT),
    ("upstream -X perf", "#d9822b", Side.UPSTREAM_PERF),
]
WIDTH, TOP = 760, 64
LEFT, RIGHT = 190, 700  # the ends of the axis
BAR, GAP = 10, 8


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" '
        f'height="{height:.1f}" fill="{fill}"/>'
    )


def render(run: Run) -> str:
    if not (results := run.of_kind(*GENERAL)):
        raise BenchError("nothing to plot: no realistic or micro workload ran")
    groups = {f"{r.name} ({r.kind})": [r] for r in results}
    groups["geometric mean"] = results
    stock = run.faster_stock()
    series = [
        s for s in SERIES if not math.isnan(geomean(results, s[2], stock))
    ]
    percents = {
        label: [100 * (geomean(group, s, stock) - 1) for _, _, s in series]
        for label, group in groups.items()
    }
    extent = [0.0, 1.0, *(p for row in percents.values() for p in row)]
    scale = (RIGHT - LEFT) / (max(extent) - min(extent))
    zero = LEFT - min(extent) * scale

    title = "CPU time with profiling on, against stock Python with none"
    shapes = [text(LEFT, 22, title, 'font-size="15" font-weight="bold"')]
    for index, (name, colour, _) in enumerate(series):
        x = LEFT + 120 * index
        shapes += [box(x, 36, BAR, BAR, colour), text(x + 15, 45, name)]
    y = TOP
    for label, row in percents.items():
        middle = y + BAR * len(series) / 2 + 4
        shapes.append(text(LEFT - 8, middle, label, 'text-anchor="end"'))
        for (_, colour, _), percent in zip(series, row, strict=True):
            start, end = sorted([zero, zero + percent * scale])
            shapes += [
                box(start, y, end - start, BAR - 1, colour),
                text(end + 4, y + 8, f"{percent:+.1f}%", 'font-size="9"'),
            ]
            y += BAR
        y += GAP
    shapes.append(box(zero - 0.5, TOP - 4, 1, y - TOP, "#444"))
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" '
            f'font-size="12" width="{WIDTH}" height="{y + GAP}">',
            box(0, 0, WIDTH, y + GAP, "white"),
            *shapes,
            "</svg>\n",
        ]
    )
