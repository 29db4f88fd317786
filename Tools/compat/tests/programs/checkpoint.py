"""Places where a program burns CPU time and reports its own Python stack."""

import json
import sys
import time

SECONDS = 0.06


def current_stack():
    """The caller's frames, innermost first, named as in a perf map."""
    names, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        names.append(f"py::{code.co_qualname}:{code.co_filename}")
        frame = frame.f_back
    return names


def burn(label, work=None):
    """Repeat `work`, a C function, in a frame named `label`."""

    def loop():
        deadline = time.process_time() + SECONDS
        while time.process_time() < deadline:
            work() if work else sum(range(5000))
        return current_stack()

    loop.__code__ = loop.__code__.replace(co_qualname=label)
    return loop()


def checkpoint(label, work=None):
    print(json.dumps([label, burn(label, work)]), flush=True)


def below(depth, function):
    """Call a function further down, by calls that both bases inline."""
    return below(depth - 1, function) if depth else function()
