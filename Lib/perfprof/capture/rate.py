"""Fits the sampling period to what the threads do."""

import random
from typing import NamedTuple

_SHORTEST_PERIOD = 100_000
_SAMPLES_IN_A_LIFE = 7
# Short threads matter once they take this share of a CPU.
_NOTABLE = 0.02
# Threads switch often if they run for less than this at a time.
_SHORT_RUN = 100_000
# Twice or more the interval of the kernel's tick.
_LONG_PERIOD = 20_000_000
_WINDOW = 200_000_000
_CALM = 1_000_000_000


class Activity(NamedTuple):
    """What has happened since the last update."""

    lifetimes: list[int]  # the CPU time of each thread that has ended
    switches: int = 0
    cpu: int = 0
    threads: int = 1  # that are alive


class Rate:
    """The period goes back to the usual one a while after either of these.

    A thread's first sample comes after a whole period. So while threads live
    for 1 ms, a period of 2 ms becomes one of 0.14 ms.

    At each context switch the kernel sets the CPU's timer anew, which takes
    microseconds in a virtual machine, unless its own tick is due before the
    next sample. So while threads switch often, the period is a long one.
    """

    def __init__(self, period: int) -> None:
        self.period = self._usual = period
        self._since = self._last_needed = 0
        self._may_change = True
        self._short: list[int] = []
        self._switches = self._cpu = 0

    @property
    def is_raised(self) -> bool:
        return self.period < self._usual

    def update(self, activity: Activity, now: int) -> bool:
        """Say if `period` changed."""
        before = self.period
        self._switches += activity.switches
        self._cpu += activity.cpu
        if now - self._since > _WINDOW:
            if not self.is_raised and self._is_restless(activity):
                self.period = max(self._usual, _LONG_PERIOD)
                self._last_needed = now
            self._since, self._short = now, []
            self._switches = self._cpu = 0
            self._may_change = True
        self._short += (t for t in activity.lifetimes if t < 2 * self._usual)
        if sum(self._short) > _NOTABLE * _WINDOW:
            self._follow_short_threads()
            self._last_needed = now
        elif now - self._last_needed > _CALM:
            self.period = self._usual
        return self.period != before

    def _is_restless(self, activity: Activity) -> bool:
        # Threads that each do little would go without samples.
        is_enough = self._cpu > activity.threads * _LONG_PERIOD
        return is_enough and self._cpu < self._switches * _SHORT_RUN

    def _follow_short_threads(self) -> None:
        typical = sum(life**2 for life in self._short) // sum(self._short)
        wanted = max(typical // _SAMPLES_IN_A_LIFE, _SHORTEST_PERIOD)
        if wanted < self.period // 2 or self._may_change:
            # Threads that are alike would be sampled at the same points.
            wanted = round(wanted * random.uniform(0.8, 1.2))
            self.period, self._may_change = min(wanted, self._usual), False
