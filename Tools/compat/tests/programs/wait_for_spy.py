"""Report the stack and block, with a call through C part of the way down."""

import json
import sys

from checkpoint import below, current_stack


def block(_):
    print(json.dumps(current_stack()), flush=True)
    sys.stdin.read()


def main(depth, toggle=None):
    if toggle == "activate":
        sys.activate_stack_trampoline("perf")
    elif toggle == "deactivate":
        sys.deactivate_stack_trampoline()
    below(depth, lambda: sorted([depth], key=block))


main(int(sys.argv[1]), *sys.argv[2:])
