"""The measurements of a run, their statistics and their JSON form."""

import json
import math
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .catalog import GENERAL, Kind
from .errors import BenchError
from .sides import STOCK, Side


def typical(values: Iterable[float]) -> float:
    """Return the mean without the outer fifths, where disturbed rounds lie."""
    ordered = sorted(values)
    cut = len(ordered) // 5
    return statistics.fmean(ordered[cut : len(ordered) - cut])


@dataclass
class Result:
    """One benchmark's cost on each side, round by round.

    Only costs from the same round are comparable. A figure is NaN if one of
    its sides did not run, or failed.
    """

    name: str
    kind: Kind
    rounds: list[dict[Side, float]] = field(default_factory=list)

    def pairs(self, a: Side, b: Side) -> list[tuple[float, float]]:
        pairs = [(c[a], c[b]) for c in self.rounds if a in c and b in c]
        return pairs or [(math.nan, math.nan)]

    def cost(self, side: Side) -> float:
        return typical(cost for cost, _ in self.pairs(side, side))

    def ratio(self, side: Side, reference: Side) -> float:
        return typical(a / b for a, b in self.pairs(side, reference))

    def added(self, side: Side, reference: Side) -> float:
        return typical(a - b for a, b in self.pairs(side, reference))


def geomean(results: list[Result], side: Side, reference: Side) -> float:
    logs = (math.log(result.ratio(side, reference)) for result in results)
    return math.exp(statistics.fmean(logs))


@dataclass
class Run:
    setup: dict[str, str]  # the machine, the interpreters and the method
    results: list[Result]

    def of_kind(self, *kinds: Kind) -> list[Result]:
        return [result for result in self.results if result.kind in kinds]

    def faster_stock(self) -> Side:
        """The stock interpreter that is hardest to match, overall."""
        general = self.of_kind(*GENERAL)
        ran = [side for side in STOCK if side in general[0].rounds[0]]
        return min(
            ran, key=lambda s: geomean(general, s, ran[0]), default=STOCK[0]
        )

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Run":
        try:
            data = json.loads(path.read_text())
            results = [
                Result(
                    entry["name"],
                    Kind(entry["kind"]),
                    [
                        {Side(side): float(costs[side]) for side in costs}
                        for costs in entry["rounds"]
                    ],
                )
                for entry in data["results"]
            ]
            return cls(dict(data["setup"]), results)
        except (ValueError, KeyError, TypeError) as error:
            raise BenchError(
                f"{path} was not written by --json: {error!r}"
            ) from None
