"""A seeded mix of toggling, threads, forks, signals and code churn.

Its stacks can be checked from the names alone. A chain is the functions
`TAG_0` to `TAG_n`, each called by the one before, and then `TAG_end`. A tag is
`cPIDxSERIALxDEPTH`, with the pid that made the chain; only `TAG_end` calls
math.factorial().
"""

import itertools
import math
import os
import random
import signal
import sys
import threading
import time
import warnings

from .probe import activate, in_child


def run_chain(chance, serial):
    depth = chance.choice((1, 3, 20, 90))
    tag = f"c{os.getpid()}x{serial}x{depth}"
    names = [f"{tag}_{level}" for level in range(depth)] + [f"{tag}_end"]
    source = [
        f"def {name}(): return {following}()"
        for name, following in itertools.pairwise(names)
    ]
    source.append(f"def {tag}_end(): return factorial(300)")
    scope = {"factorial": math.factorial}
    exec("\n".join(source), scope)
    for _ in range(chance.randrange(1, 400)):
        scope[names[0]]()
    scope.clear()


def on_signal(number, frame):
    pass


def stress(seed, seconds):
    warnings.simplefilter("ignore", DeprecationWarning)  # fork with threads
    deadline = time.monotonic() + seconds
    sys.setswitchinterval(1e-3)
    signal.signal(signal.SIGALRM, on_signal)
    signal.setitimer(signal.ITIMER_REAL, 0.003, 0.003)

    def work(chance, may_fork):
        for _ in range(40):
            action = chance.random()
            if action < 0.05:
                sys.deactivate_stack_trampoline()
            elif action < 0.4:
                activate()
            elif action < 0.43 and may_fork:
                in_child(lambda: work(chance, False))
            # Few serials, so that names come back in new code objects.
            run_chain(chance, chance.randrange(50))

    seeds = random.Random(seed)
    while time.monotonic() < deadline:
        chances = [random.Random(seeds.random()) for _ in range(3)]
        threads = [
            threading.Thread(target=work, args=(chance, False))
            for chance in chances[1:]
        ]
        for thread in threads:
            thread.start()
        work(chances[0], True)
        for thread in threads:
            thread.join()
    signal.setitimer(signal.ITIMER_REAL, 0)
