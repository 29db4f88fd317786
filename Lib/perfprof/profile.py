"""The result of a recording: stacks of frames, and how often each came."""

import enum
import functools
from collections import Counter
from dataclasses import dataclass, field


class Kind(enum.Enum):
    PYTHON = "python"
    INTERPRETER = "interpreter"
    LIBRARY = "library"
    KERNEL = "kernel"
    # Not code: says why frames are missing at this point of a stack.
    GAP = "gap"


@dataclass(frozen=True, eq=False)
class Frame:
    """A function. Make them with frame(): they compare by identity."""

    kind: Kind
    name: str
    # The source file of a Python function; the binary of any other.
    file: str


@functools.cache
def frame(kind: Kind, name: str, file: str, /) -> Frame:
    return Frame(kind, name, file)


# Outermost frame first.
Stack = tuple[Frame, ...]


@dataclass
class Profile:
    title: str
    stacks: Counter[Stack]
    # What the reader should know about how complete the stacks are.
    notes: list[str] = field(default_factory=list)
    # The views that have been worked out so far.
    views: dict[str, Counter[Stack]] = field(default_factory=dict, repr=False)

    @property
    def samples(self) -> int:
        return self.stacks.total()
