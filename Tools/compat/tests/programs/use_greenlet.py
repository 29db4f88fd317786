"""Each scenario is a function, chosen on the command line."""

import random
import sys
import threading

import greenlet
from checkpoint import below, checkpoint

MAIN = greenlet.getcurrent()
DIVE = 75


def activate():
    sys.activate_stack_trampoline("perf")


def obey():
    """Call what the main greenlet sends, until it sends nothing."""
    while order := MAIN.switch():
        order()
    return "done"


def suspended(depth, started_at=0):
    worker = greenlet.greenlet(below)
    below(started_at, lambda: worker.switch(depth, obey))
    return worker


def visit(worker, label, depth=0):
    worker.switch(lambda: below(depth, lambda: checkpoint(label)))


def switching():
    shallow, deep = suspended(2), suspended(60, started_at=40)
    visit(shallow, "shallow")
    visit(deep, "deep")
    visit(shallow, "grown", depth=60)
    checkpoint("main")
    assert deep.switch() == "done"
    shallow.throw()
    assert shallow.dead
    checkpoint("end")


def parked():
    """One waits beyond the stack's share, where frames are omitted."""

    def dive(depth, then):
        return list(map(dive, [depth - 1], [then])) if depth else then()

    def scenario():
        home = greenlet.getcurrent()
        greenlet.greenlet(dive).switch(DIVE, home.switch)
        greenlet.greenlet(dive).switch(DIVE, lambda: checkpoint("deep"))
        greenlet.greenlet(checkpoint).switch("shallow")

    threading.stack_size(256 * 1024)
    threading.Thread(target=scenario).start()


def toggling():
    early = suspended(5)
    activate()
    late = suspended(20)
    visit(early, "started_off")
    sys.deactivate_stack_trampoline()
    visit(late, "while_off", depth=60)
    late.switch(activate)
    visit(late, "started_on")
    checkpoint("main")
    sys.deactivate_stack_trampoline()
    assert early.switch() == late.switch() == "done"


def churn():
    """Switch, grow, unwind and toggle at random, then look at each stack."""
    choices = random.Random(1)
    workers = [suspended(depth) for depth in range(6)]
    for _ in range(3000):
        index, depth = choices.randrange(6), choices.randrange(60)
        worker = workers[index]
        match choices.randrange(5):
            case 0:
                worker.switch(activate)
            case 1:
                worker.switch(sys.deactivate_stack_trampoline)
            case 2:
                worker.switch(lambda deep=5 * depth: below(deep, MAIN.switch))
                worker.switch()
            case 3:
                assert worker.switch() == "done"
                workers[index] = suspended(depth, started_at=3 * depth)
            case 4:
                worker.throw()
                workers[index] = suspended(depth)
    activate()
    for index, worker in enumerate(workers):
        visit(worker, f"worker_{index}")
    checkpoint("main")


globals()[sys.argv[1]]()
