"""Micro-benchmarks: each kind of call, with next to no work in the callee."""

from collections.abc import Generator, Iterator

from . import Step


def functions() -> Step:
    def choose(n: int, k: int) -> int:
        if k == 0 or k == n:
            return 1
        return choose(n - 1, k - 1) + choose(n - 1, k)

    return lambda: choose(15, 7)


class Counter:
    def __init__(self, start: int) -> None:
        self.count = start

    def add(self, amount: int) -> None:
        self.count += amount

    def tick(self) -> None:
        self.add(1)

    @property
    def doubled(self) -> int:
        return self.count * 2

    def __getitem__(self, offset: int) -> int:
        return self.count + offset


def methods() -> Step:
    def step() -> int:
        counter = Counter(0)
        for _ in range(10_000):
            counter.tick()
            counter.add(2)
        return counter.count

    return step


def special_methods() -> Step:
    def step() -> int:
        total = 0
        for start in range(7_000):
            counter = Counter(start)
            total += counter.doubled + counter[1]
        return total

    return step


def keywords() -> Step:
    def scale(value: int, *, by: int = 1, plus: int = 0) -> int:
        return value * by + plus

    def forward(*args: int, **kwargs: int) -> int:
        return scale(*args, **kwargs)

    def step() -> int:
        total = 0
        for value in range(4_000):
            total += scale(value, by=2) + forward(value, plus=3)
        return total

    return step


def generators() -> Step:
    def span(low: int, high: int) -> Iterator[int]:
        if high - low <= 8:
            yield from range(low, high)
        else:
            middle = (low + high) // 2
            yield from span(low, middle)
            yield from span(middle, high)

    def step() -> int:
        total = 0
        for value in span(0, 6_000):
            total += value
        return total

    return step


class Pause:
    def __await__(self) -> Generator[None, None, None]:
        yield


def coroutines() -> Step:
    async def count_leaves(height: int) -> int:
        if height == 0:
            return 1
        if height == 4:
            await Pause()
        return await count_leaves(height - 1) + await count_leaves(height - 1)

    return lambda: len(list(count_leaves(12).__await__()))


def await_chain() -> Step:
    async def relay(depth: int) -> None:
        if depth > 0:
            return await relay(depth - 1)
        for _ in range(300):
            await Pause()

    return lambda: len(list(relay(50).__await__()))


def exceptions() -> Step:
    def fail_below(depth: int) -> None:
        if depth == 0:
            raise LookupError
        fail_below(depth - 1)

    def step() -> int:
        caught = 0
        for _ in range(1_500):
            try:
                fail_below(4)
            except LookupError:
                caught += 1
        return caught

    return step


class Version:
    def __init__(self, number: int) -> None:
        self.number = number

    def __lt__(self, other: "Version") -> bool:
        return self.number < other.number

    def __hash__(self) -> int:
        return self.number


def callbacks() -> Step:
    versions = [Version(n * 7919 % 1500) for n in range(1_500)]
    return lambda: (sorted(versions), set(versions))
