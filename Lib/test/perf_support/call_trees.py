"""Seeded random call trees that check their stack at every step."""

import random
import sys

from .call_kinds import KINDS
from .probe import check


def grow(chance, depth):
    width = chance.choice((1, 1, 2, 3)) if depth else 0
    return [
        (chance.choice(KINDS), grow(chance, chance.randrange(depth)))
        for _ in range(width)
    ]


def climb(tree, visited):
    check()
    for kind, branch in tree:

        def step(kind=kind, branch=branch):
            climb(branch, visited)
            visited.add(kind)

        kind(step)
        check()


def exercise(seed, trees, repeats):
    """Climb each tree several times: at first cold, and then specialised."""
    sys.setrecursionlimit(5000)
    chance = random.Random(seed)
    visited = set()
    forest = [grow(chance, 7) for _ in range(trees)]
    for tree in [*forest, [(kind, []) for kind in KINDS]]:
        for _ in range(repeats):
            climb(tree, visited)
    assert visited == set(KINDS)
