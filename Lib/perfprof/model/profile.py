"""The result of a recording. Its schema follows pprof's."""

import enum
import functools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .frames import Frame

SECOND = 1_000_000_000

# Indexes into a profile's frames, outermost first.
Path = tuple[int, ...]


class State(enum.IntEnum):
    RUNNING = 0
    WAITING = 1
    IDLE = 2  # waiting for work


class Thread(NamedTuple):
    pid: int
    tid: int
    name: str


class Sample(NamedTuple):
    """The time that one thread spent in one stack, during one stretch."""

    path: int  # index into the profile's paths
    thread: int  # and into its threads
    state: State
    # In nanoseconds since the recording began.
    start: int
    end: int
    weight: int  # in nanoseconds
    # For a wait for the GIL: the frame that held it meanwhile, or -1.
    holder: int = -1


@dataclass
class Profile:
    title: str
    frames: list[Frame]
    paths: list[Path]
    threads: list[Thread]
    entries: list[Sample]
    # What one count stands for, in nanoseconds.
    period: int
    # If not, only counts are known, and `period` is arbitrary.
    is_timed: bool = True
    mode: str = "cpu"
    duration: int = 0
    started: int = 0  # in nanoseconds since the epoch
    # The most that one sample stood for, where the rate varied.
    longest_period: int = 0
    # What the reader should know about how complete the stacks are.
    notes: list[str] = field(default_factory=list)
    # For each source file that was as it had run: a digest of its content.
    digests: dict[str, str] = field(default_factory=dict)
    # Those files' contents, if this is the profile that the recording made.
    sources: dict[str, bytes] = field(
        default_factory=dict, compare=False, repr=False
    )

    def weight(self, *states: State) -> int:
        return sum(e.weight for e in self.entries if e.state in states)

    @property
    def samples(self) -> int:
        """The number of sampling periods."""
        return round(self.weight(*State) / self.period)

    @functools.cached_property
    def stacks(self) -> Counter[tuple[Frame, ...]]:
        """How often each stack of functions came, outermost first."""
        functions = [frame._replace(line=0) for frame in self.frames]
        weights = [0] * len(self.paths)
        for entry in self.entries:
            weights[entry.path] += entry.weight
        stacks: Counter[tuple[Frame, ...]] = Counter()
        for path, count in zip(self.paths, self.counts(weights), strict=True):
            if count:
                stacks[tuple(map(functions.__getitem__, path))] += count
        return stacks

    def counts(self, weights: Iterable[int]) -> Iterator[int]:
        """Round to whole periods, carrying each remainder on to the next."""
        carried = self.period // 2
        for weight in weights:
            count, carried = divmod(carried + weight, self.period)
            yield count
