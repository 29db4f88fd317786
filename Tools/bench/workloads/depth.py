"""Stacks that outgrow a block of frame records, whatever its size is."""

import sys

from . import Step

sys.setrecursionlimit(200_000)


def descend(depth: int) -> int:
    return descend(depth - 1) + 1 if depth else 0


def regrowth() -> Step:
    """Each call comes from C, so it starts with a new, small block."""
    depths = list(range(8, 72)) * 12
    return lambda: sum(map(descend, depths))


def boundary() -> Step:
    """Run a hot loop at every depth; some of the depths end a block."""

    def loop_at_each(depth: int) -> None:
        for _ in range(25):
            descend(3)
        if depth:
            loop_at_each(depth - 1)

    return lambda: loop_at_each(300)


def deep_swings() -> Step:
    """Swing up and down a stack that is too deep to be recorded whole."""

    def swing_at(depth: int) -> None:
        if depth:
            swing_at(depth - 1)
        else:
            for _ in range(100):
                descend(600)

    return lambda: swing_at(20_000)


def recursion() -> Step:
    return lambda: descend(100_000)
