"""What a stack is made of."""

import enum
from typing import NamedTuple


class Kind(enum.Enum):
    PYTHON = "python"
    INTERPRETER = "interpreter"
    LIBRARY = "library"
    KERNEL = "kernel"
    # Not code: says why frames are missing at this point of a stack.
    GAP = "gap"
    # Not code: what the thread waits for. Always innermost.
    WAIT = "wait"
    # Not code: what follows belongs to one process, thread or task.
    GROUP = "group"


class Frame(NamedTuple):
    kind: Kind
    name: str
    # The source file of a Python function; the binary of any other.
    file: str = ""
    # For a Python function, where known: its first line and the running one.
    first_line: int = 0
    line: int = 0


NATIVE = frozenset({Kind.INTERPRETER, Kind.LIBRARY, Kind.KERNEL})

EVAL_LOOP = "_PyEval_EvalFrameDefault"
TRAMPOLINE = "_PyPerf_Trampoline"

TASK = Frame(Kind.GROUP, "[task]")

CUT_SHORT = Frame(Kind.GAP, "[stack cut short]")
UNNAMED = Frame(Kind.GAP, "[unnamed Python frames]")
STOCK_PYTHON = Frame(Kind.GAP, "[frames of a stock Python]")
STARTING = Frame(Kind.GAP, "[interpreter start-up]")
OMITTED = Frame(Kind.GAP, "[Python frames omitted]")
UNSAMPLED = Frame(Kind.GAP, "[unsampled CPU time]")
UNSEEN = Frame(Kind.GAP, "[unseen waits]")
NO_PYTHON = Frame(Kind.GAP, "[no Python code]")

SKIPPED = Frame(Kind.LIBRARY, "[unknown native frames]")
GENERATED = Frame(Kind.LIBRARY, "[generated code]")
ENTRY_CODE = Frame(Kind.LIBRARY, "[start-up code]")

WAIT_GIL = Frame(Kind.WAIT, "[waiting for the GIL]")
WAIT_LOCK = Frame(Kind.WAIT, "[waiting for a lock]")
WAIT_CPU = Frame(Kind.WAIT, "[waiting for a CPU]")
WAIT_CHILD = Frame(Kind.WAIT, "[waiting for a child process]")
WAIT_SIGNAL = Frame(Kind.WAIT, "[waiting for a signal]")
WAIT_OTHER = Frame(Kind.WAIT, "[waiting]")
SLEEP = Frame(Kind.WAIT, "[sleeping]")
IDLE = Frame(Kind.WAIT, "[idle: waiting for work]")


def wait_for_io(system_call: str) -> Frame:
    return Frame(Kind.WAIT, f"[waiting for I/O: {system_call}]")


class FrameTable:
    """Numbers frames from 0, so that a stack can be a tuple of numbers."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        # One int object for each number, for all paths to share.
        self.numbers: list[int] = []
        self._numbers: dict[Frame, int] = {}

    def number(self, frame: Frame) -> int:
        number = self._numbers.setdefault(frame, len(self.frames))
        if number == len(self.frames):
            self.frames.append(frame)
            self.numbers.append(number)
        return number
