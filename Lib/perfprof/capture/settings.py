"""How to record."""

from typing import NamedTuple

from ..host.permissions import LARGEST_STACK_SIZE
from ..model.errors import Error

MODES = ("cpu", "wall")
CALL_GRAPHS = ("dwarf", "fp")
HIGHEST_FREQUENCY = 100_000


class Settings(NamedTuple):
    frequency: int = 499
    call_graph: str = "dwarf"
    # None for the largest that suits the memory that may be locked.
    stack_size: int | None = None
    mode: str = "cpu"
    lines: bool = True
    tasks: bool = True


def checked(settings: Settings) -> Settings:
    if settings.mode not in MODES:
        raise Error(
            f"there is no mode {settings.mode!r}: use {' or '.join(MODES)}"
        )
    if settings.call_graph not in CALL_GRAPHS:
        raise Error(f"call_graph must be {' or '.join(CALL_GRAPHS)}")
    if not 1 <= settings.frequency <= HIGHEST_FREQUENCY:
        raise Error(f"frequency must be from 1 to {HIGHEST_FREQUENCY}")
    size = settings.stack_size
    if size is not None and not 0 < size <= 64 << 10:
        raise Error("stack_size must be a number of bytes up to 64K")
    # The kernel takes whole words.
    size = size and min((int(size) + 7) // 8 * 8, LARGEST_STACK_SIZE)
    return settings._replace(
        frequency=int(settings.frequency), stack_size=size
    )
