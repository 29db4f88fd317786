"""Everything that is measured, by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from .errors import BenchError
from .workloads.entry import ENTRIES
from .workloads.naming import NAMES_PER_STEP


class Kind(StrEnum):
    REALISTIC = "realistic"
    PACKAGE = "package"
    MICRO = "micro"
    ENTRY = "entry"
    DEPTH = "depth"
    TASKS = "tasks"
    NAMING = "naming"
    SERVER = "server"


# The kinds that the geometric means cover.
GENERAL = (Kind.REALISTIC, Kind.PACKAGE, Kind.MICRO)


@dataclass(frozen=True)
class Benchmark:
    name: str
    kind: Kind
    location: str = ""  # module:function in the workloads package
    operations: int = 1  # in one step; results are per operation
    meter: str = "time"  # or "value", for a step that returns its own figure
    length: float = 1  # multiplies the length of a round
    repeats: int = 1  # multiplies the number of rounds


def entry(name: str, location: str) -> Benchmark:
    """A nanosecond is within what layout shifts, so try many layouts."""
    return Benchmark(
        name, Kind.ENTRY, location, ENTRIES, length=0.3, repeats=3
    )


BENCHMARKS = (
    Benchmark("game", Kind.REALISTIC, "game:game"),
    Benchmark("raytrace", Kind.REALISTIC, "raytrace:raytrace"),
    Benchmark("simulation", Kind.REALISTIC, "simulation:simulation"),
    Benchmark("spreadsheet", Kind.REALISTIC, "spreadsheet:spreadsheet"),
    Benchmark("asyncio", Kind.REALISTIC, "stdlib:asyncio_pipeline"),
    Benchmark("deepcopy", Kind.REALISTIC, "stdlib:deepcopy"),
    Benchmark("difflib", Kind.REALISTIC, "stdlib:diff"),
    Benchmark("email", Kind.REALISTIC, "stdlib:email_parse"),
    Benchmark("html", Kind.REALISTIC, "stdlib:html_parse"),
    Benchmark("logging", Kind.REALISTIC, "stdlib:log"),
    Benchmark("pprint", Kind.REALISTIC, "stdlib:pretty_print"),
    Benchmark("regex_compile", Kind.REALISTIC, "stdlib:regex_compile"),
    Benchmark("tomllib", Kind.REALISTIC, "stdlib:toml_parse"),
    Benchmark("unparse", Kind.REALISTIC, "stdlib:unparse"),
    Benchmark("django", Kind.PACKAGE, "packages:django_template"),
    Benchmark("docutils", Kind.PACKAGE, "packages:docutils_html"),
    Benchmark("sqlalchemy", Kind.PACKAGE, "packages:sqlalchemy_orm"),
    Benchmark("sympy", Kind.PACKAGE, "packages:sympy_algebra"),
    Benchmark("functions", Kind.MICRO, "calls:functions"),
    Benchmark("methods", Kind.MICRO, "calls:methods"),
    Benchmark("special_methods", Kind.MICRO, "calls:special_methods"),
    Benchmark("keywords", Kind.MICRO, "calls:keywords"),
    Benchmark("generators", Kind.MICRO, "calls:generators"),
    Benchmark("coroutines", Kind.MICRO, "calls:coroutines"),
    Benchmark("await_chain", Kind.MICRO, "calls:await_chain"),
    Benchmark("exceptions", Kind.MICRO, "calls:exceptions"),
    Benchmark("callbacks", Kind.MICRO, "calls:callbacks"),
    entry("sort_key", "entry:sort_key"),
    entry("map", "entry:map_call"),
    entry("resume", "entry:generator_resume"),
    Benchmark("regrowth", Kind.DEPTH, "depth:regrowth"),
    Benchmark("boundary", Kind.DEPTH, "depth:boundary"),
    Benchmark("deep_swings", Kind.DEPTH, "depth:deep_swings"),
    Benchmark("recursion", Kind.DEPTH, "depth:recursion"),
    Benchmark("gather", Kind.TASKS, "tasks:gather"),
    Benchmark("task_tree", Kind.TASKS, "tasks:tree"),
    Benchmark("first_call", Kind.NAMING, "naming:first_call", NAMES_PER_STEP),
    Benchmark("startup", Kind.NAMING, "naming:startup", length=4),
    Benchmark("memory", Kind.NAMING, "naming:memory", meter="value"),
    Benchmark("fork", Kind.NAMING, "naming:fork"),
    Benchmark("http", Kind.SERVER, length=4),
)


def select(names: Sequence[str]) -> list[Benchmark]:
    """Return the benchmarks with one of these names or kinds; all if none."""
    known = [*Kind, *(benchmark.name for benchmark in BENCHMARKS)]
    if unknown := [name for name in names if name not in known]:
        raise BenchError(
            f"no benchmark or kind is called {', '.join(unknown)}; "
            f"choose from {', '.join(known)}"
        )
    return [
        benchmark
        for benchmark in BENCHMARKS
        if not names or benchmark.name in names or benchmark.kind in names
    ]
