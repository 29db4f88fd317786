"""Entries from C into the interpreter, each step making ENTRIES of them."""

from . import Step

ENTRIES = 20_000
NUMBERS = list(range(ENTRIES))


def identity(value: int) -> int:
    return value


def sort_key() -> Step:
    return lambda: sorted(NUMBERS, key=identity)


def map_call() -> Step:
    return lambda: sum(map(identity, NUMBERS))


def generator_resume() -> Step:
    return lambda: sum(value for value in NUMBERS)
