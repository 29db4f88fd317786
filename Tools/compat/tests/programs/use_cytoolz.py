"""Callbacks through a Cython module that conda-forge has compiled."""

from checkpoint import checkpoint
from cytoolz import itertoolz


def parity(number):
    if number == 3:
        checkpoint("callback")
    return number % 2


def main():
    assert itertoolz.__file__.endswith(".so")
    assert itertoolz.groupby(parity, range(5)) == {0: [0, 2, 4], 1: [1, 3]}
    checkpoint("after")


main()
