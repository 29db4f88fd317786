"""Work in native libraries. Prints the share of CPU time that it took."""

import os
import sys
import time


def prepare_matmul():
    import numpy

    matrix = numpy.random.rand(400, 400)
    return lambda: matrix @ matrix


def prepare_numba():
    import numba

    @numba.njit
    def kernel(n):
        x = 0.0
        for i in range(n):
            x = (x * 1.000001 + i) % 977.0
        return x

    kernel(1)
    return lambda: kernel(300_000)


def repeat(work, seconds):
    start = time.process_time()
    while time.process_time() < start + seconds:
        work()
    return time.process_time() - start


def in_library(work):
    return repeat(work, 1.5)


def in_greenlets():
    import gevent

    def job():
        for _ in range(10):
            repeat(lambda: sum(range(999)), 0.02)
            gevent.sleep(0)

    gevent.joinall([gevent.spawn(job) for _ in range(3)])


if sys.argv[1] == "gevent":
    in_greenlets()
else:
    spent = in_library(globals()[f"prepare_{sys.argv[1]}"]())
    print(spent / time.process_time(), flush=True)
    # Shutting down takes CPU time that the share would leave out.
    os._exit(0)
