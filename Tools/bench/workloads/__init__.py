"""The code that is timed, run by the interpreter under test.

A workload is a function that builds its input and returns a step. A step
does the same work each time, in about a millisecond where the work allows.
Imports that only one workload needs stay inside it, since every measurement
pays for them in a fresh process.
"""

from collections.abc import Callable

Step = Callable[[], object]
