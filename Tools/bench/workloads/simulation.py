"""A discrete-event simulation of a shop, with generators as processes."""

import heapq
import random
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import Step

Process = Iterator[float]


@dataclass(order=True)
class Event:
    time: float
    process: Process = field(compare=False)


class Shop:
    def __init__(self, tills: int) -> None:
        self.now = 0.0
        self.agenda: list[Event] = []
        self.random = random.Random(1)
        self.till_free_at = [0.0] * tills
        self.visits: list[float] = []

    def schedule(self, process: Process, delay: float = 0.0) -> None:
        heapq.heappush(self.agenda, Event(self.now + delay, process))

    def run(self) -> None:
        while self.agenda:
            event = heapq.heappop(self.agenda)
            self.now = event.time
            if (delay := next(event.process, None)) is not None:
                self.schedule(event.process, delay)

    def door(self, customers: int) -> Process:
        for _ in range(customers):
            self.schedule(self.customer())
            yield self.random.expovariate(0.5)

    def customer(self) -> Process:
        arrived = self.now
        items = self.random.randint(1, 6)
        for _ in range(items):
            yield self.random.uniform(0.5, 3.0)
        yield from self.pay(items)
        self.visits.append(self.now - arrived)

    def pay(self, items: int) -> Process:
        done = max(self.till_free_at[0], self.now) + 1 + items * 0.7
        heapq.heapreplace(self.till_free_at, done)
        yield done - self.now


def simulation() -> Step:
    def step() -> float:
        shop = Shop(tills=2)
        shop.schedule(shop.door(customers=150))
        shop.run()
        return max(shop.visits)

    return step
