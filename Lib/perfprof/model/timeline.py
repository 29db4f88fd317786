"""Adds up weights over time, in memory that follows the distinct stacks."""

from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

# Time gets coarser once there are this many more cells than keys.
SPARE_CELLS = 16_000
# But it keeps at least this many steps.
FEWEST_STEPS = 32


class Timeline(Generic[Key]):
    """A weight for each key and stretch of time, counted from 0.

    With a step of 10, weights at times 3 and 8 share the stretch from 0 to 10,
    and one from 8 to 23 has the stretch from 0 to 30.
    """

    def __init__(self, step: int) -> None:
        self.step = step
        self._cells: dict[tuple[Key, int, int], int] = {}
        self._limit = SPARE_CELLS

    def add(self, key: Key, start: int, end: int, weight: int) -> None:
        cell = key, start // self.step, end // self.step
        cells = self._cells
        cells[cell] = cells.get(cell, 0) + weight
        if len(cells) > self._limit:
            self._coarsen()

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[tuple[Key, int, int, int]]:
        """Yield each key with a start, an end and a weight."""
        for (key, first, last), weight in self._cells.items():
            yield key, first * self.step, (last + 1) * self.step, weight

    def _coarsen(self) -> None:
        keys = len({key for key, _, _ in self._cells})
        steps = max(last for _, _, last in self._cells)
        while (
            len(self._cells) > keys + SPARE_CELLS // 2
            and steps >= 2 * FEWEST_STEPS
        ):
            merged: dict[tuple[Key, int, int], int] = {}
            for (key, first, last), weight in self._cells.items():
                cell = key, first // 2, last // 2
                merged[cell] = merged.get(cell, 0) + weight
            self._cells = merged
            self.step *= 2
            steps //= 2
        self._limit = len(self._cells) * 3 // 2 + SPARE_CELLS // 2
