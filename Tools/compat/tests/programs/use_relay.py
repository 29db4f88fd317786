"""Calls, generators and exceptions through relay.pyx."""

import traceback

import relay
from checkpoint import below, checkpoint


def produce():
    checkpoint("generator")
    yield 1


def main():
    below(2, lambda: relay.call(checkpoint, "callback"))
    assert list(relay.each(produce())) == [1]
    try:
        relay.call(lambda zero: below(30, lambda: 1 / zero), 0)
    except ZeroDivisionError:
        # Cython makes up frame and code objects for this line.
        assert "relay.pyx" in traceback.format_exc()
        checkpoint("handler")


main()
