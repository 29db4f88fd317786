"""Samples faster while threads end too soon to be sampled."""

import random

_SHORTEST_PERIOD = 100_000
_SAMPLES_IN_A_LIFE = 7
# Short threads matter once they take this share of a CPU.
_NOTABLE = 0.02
_WINDOW = 200_000_000
_CALM = 1_000_000_000


class Rate:
    """A thread's first sample comes after a whole period. So while threads
    live for 1 ms, a period of 2 ms becomes one of 0.14 ms, which new threads
    inherit. It goes back once there have been none for a while."""

    def __init__(self, period: int) -> None:
        self.period = self._usual = period
        self._since = self._last_needed = 0
        self._may_change = True
        self._short: list[int] = []

    def update(self, lifetimes: list[int], now: int) -> bool:
        """Take ended threads' CPU times, and say if `period` changed."""
        before = self.period
        if now - self._since > _WINDOW:
            self._since, self._short = now, []
            self._may_change = True
        self._short += (life for life in lifetimes if life < 2 * self._usual)
        if sum(self._short) > _NOTABLE * _WINDOW:
            typical = sum(life**2 for life in self._short) // sum(self._short)
            wanted = max(typical // _SAMPLES_IN_A_LIFE, _SHORTEST_PERIOD)
            if wanted < self.period // 2 or self._may_change:
                # Threads that are alike would be sampled at the same points.
                wanted = round(wanted * random.uniform(0.8, 1.2))
                self.period, self._may_change = min(wanted, self._usual), False
            self._last_needed = now
        elif now - self._last_needed > _CALM:
            self.period = self._usual
        return self.period != before
