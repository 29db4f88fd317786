import functools

import numpy
from checkpoint import checkpoint


def row_total(row):
    if row[0] == 0:
        checkpoint("callback")
    return int(row.sum())


def analyse():
    matrix = numpy.arange(12).reshape(3, 4)
    assert (matrix @ matrix.T).trace() == 506
    totals = numpy.apply_along_axis(row_total, 1, matrix)
    assert totals.tolist() == [6, 22, 38]
    values = numpy.random.default_rng(1).random(50_000)
    checkpoint("inside", functools.partial(values.argsort, kind="stable"))

    def halve(value):
        checkpoint("ufunc")
        return value / 2

    assert numpy.frompyfunc(halve, 1, 1)(3) == 1.5
    checkpoint("after")


analyse()
