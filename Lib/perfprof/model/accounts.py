"""Makes a thread's samples add up to the time that it really spent.

Context switches give each thread's exact time on the CPU and off it. Samples
only say how to share that out.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from .profile import Thread

_FEW_SAMPLES = 20
# Most looks at a wait that is shorter than this fail, as it ends meanwhile.
FLEETING = 100_000
# Less CPU time than either of these is not worth a frame of its own.
_NOTABLE_TIME, _NOTABLE_SHARE = 20_000_000, 0.02


@dataclass
class Account:
    """All in nanoseconds."""

    thread: Thread
    # From the context switches.
    running: int = 0
    preempted: int = 0
    blocked: int = 0
    turns: int = 0  # on a CPU
    # CPU time that lay outside those turns.
    switching: int = 0
    # The periods of its CPU samples: their sum, that of their squares, and the
    # longest.
    sampled: int = 0
    squares: int = 0
    period: int = 0
    # Waits so long that each was sure to be seen, and what the shorter and the
    # fleeting ones that were seen stand for.
    long_waits: int = 0
    short_waits: int = 0
    fleeting_waits: int = 0
    # When it started and ended, if that was during the recording.
    began: int = 0
    ended: int | None = None

    def covered(self) -> int:
        """The CPU time that its samples can stand for.

        A thread's last period, or one on each CPU that it used, ends without a
        sample, and threads that share a timer get their samples by chance.
        Time beyond that was not sampled: it may be the kernel's.
        """
        if not self.sampled:
            return 0
        chance = 2 * math.sqrt(self.squares)
        most = self.running
        # No sample falls in a thread's first period. Its start would go to
        # whatever it runs next, which matters if it does not live long.
        if self.began and self.sampled < _FEW_SAMPLES * self.period:
            most = max(most - self.period // 2, 0)
        return min(most, self.sampled + round(self.period + chance))

    def unseen(self) -> int:
        """The time blocked that no long wait accounts for."""
        return max(self.blocked - self.long_waits, 0)

    def fleeting(self) -> int:
        """The part of that which is put down to fleeting waits."""
        most = self.turns * FLEETING
        if not self.fleeting_waits and most < self.unseen():
            return 0
        return min(max(self.unseen() - self.short_waits, 0), most)


def reconcile(accounts: list[Account], used: Mapping[int, int]) -> None:
    """Share out what the accounts lack of each process's `used` CPU time."""
    by_process = defaultdict(list)
    for account in accounts:
        by_process[account.thread.pid].append(account)
    for pid, threads in by_process.items():
        total = used.get(pid, 0)
        missing = total - sum(account.running for account in threads)
        turns = sum(account.turns for account in threads)
        if turns and missing > max(_NOTABLE_TIME, _NOTABLE_SHARE * total):
            for account in threads:
                account.switching = missing * account.turns // turns
                account.blocked -= min(account.switching, account.unseen())
