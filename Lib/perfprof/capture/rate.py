"""Fits the sampling period to what the threads do."""

import random
from typing import NamedTuple

_SHORTEST_PERIOD = 100_000
_SAMPLES_IN_A_LIFE = 7
# Short threads matter once they take this share of a CPU.
_NOTABLE = 0.02
# Threads switch often if they run for less than this at a time.
SHORT_RUN = 100_000
# Twice or more the interval of the kernel's tick.
_LONG_PERIOD = 20_000_000
WINDOW = 200_000_000
_CALM = 1_000_000_000


class Load(NamedTuple):
    """What a thread has done in some elapsed time."""

    pid: int
    tid: int
    elapsed: int
    switches: int
    cpu: int


class Rate:
    """The period goes back to the usual one a while after either of these.

    A thread's first sample comes after a whole period. So while threads live
    for 1 ms, a period of 2 ms becomes one of 0.14 ms.

    At each context switch the kernel sets the CPU's timer anew, which takes
    microseconds in a virtual machine, unless its own tick is due before the
    next sample. So while threads switch often and cannot be polled, the period
    is a long one.
    """

    def __init__(self, period: int) -> None:
        self.period = self._usual = period
        self._last_needed = 0
        self._may_change = True
        self._short: list[int] = []

    @property
    def is_raised(self) -> bool:
        return self.period < self._usual

    def begin_window(self, loads: list[Load], threads: int, now: int) -> None:
        """Call about once in each WINDOW, with the loads of the last one."""
        cpu = sum(load.cpu for load in loads)
        switches = sum(load.switches for load in loads)
        # Threads that each do little would go without samples.
        is_enough = cpu > threads * _LONG_PERIOD
        if is_enough and cpu < switches * SHORT_RUN and not self.is_raised:
            self.period = max(self._usual, _LONG_PERIOD)
            self._last_needed = now
        self._short = []
        self._may_change = True

    def update(self, lifetimes: list[int], now: int) -> None:
        """Take in the CPU time of each thread that has just ended."""
        self._short += (t for t in lifetimes if t < 2 * self._usual)
        if sum(self._short) > _NOTABLE * WINDOW:
            self._follow_short_threads()
            self._last_needed = now
        elif now - self._last_needed > _CALM:
            self.period = self._usual

    def _follow_short_threads(self) -> None:
        typical = sum(life**2 for life in self._short) // sum(self._short)
        wanted = max(typical // _SAMPLES_IN_A_LIFE, _SHORTEST_PERIOD)
        if wanted < self.period // 2 or self._may_change:
            # Threads that are alike would be sampled at the same points.
            wanted = round(wanted * random.uniform(0.8, 1.2))
            self.period, self._may_change = min(wanted, self._usual), False
