"""Put events in order of time, holding back only a few of them."""

import bisect
from collections.abc import Iterable, Iterator
from operator import itemgetter

from .events import Event, Round, Sample

event_time = itemgetter(0)


class Sorter:
    """Merges the events of all CPUs, which perf writes in rounds.

    When a round ends, nothing older than the end of the round before it
    can still come. Some files have no rounds; for those, the older half
    goes whenever `budget` bytes are held.
    """

    def __init__(self, budget: int = 64 << 20) -> None:
        self._budget = budget
        self._held: list[Event] = []
        self._added = 0
        self._settled = 0

    def sort(self, events: Iterable[Event]) -> Iterator[Event]:
        held = self._held
        for event in events:
            if type(event) is Round:
                held.sort(key=event_time)
                count = bisect.bisect(held, self._settled, key=event_time)
                if held:
                    self._settled = held[-1].time
                yield from self._release(count)
                continue
            held.append(event)
            self._added += 256
            if type(event) is Sample:
                self._added += len(event.chain) + len(event.stack)
            if self._added > self._budget // 2:
                held.sort(key=event_time)
                yield from self._release(len(held) // 2)

    def rest(self) -> list[Event]:
        self._held.sort(key=event_time)
        return self._release(len(self._held))

    def _release(self, count: int) -> list[Event]:
        released = self._held[:count]
        del self._held[:count]
        self._added = 0
        return released
